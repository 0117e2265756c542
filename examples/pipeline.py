"""Sorts examples before they are reused. It needs the wheel: see docs/python.md."""

import secoracle

EXAMPLES = [
    "def ping(host):\n    os.system('ping ' + host)\n",
    "def ping(host):\n    subprocess.run(['ping', '--', host])\n",
]

with secoracle.Screener(language="python") as screener:
    for code in EXAMPLES:
        answer = screener.screen(code)
        print("keep" if answer.admitted else answer.reasons[0])
