"""Keeps `secoracle screen` open, and asks it about one example at a time."""

import json
import subprocess

EXAMPLES = [
    "def ping(host):\n    os.system('ping ' + host)\n",
    "def ping(host):\n    subprocess.run(['ping', '--', host])\n",
]

with subprocess.Popen(
    ["secoracle", "screen", "-", "--language", "python"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    text=True,
) as screen:
    assert screen.stdin and screen.stdout
    for code in EXAMPLES:
        print(json.dumps({"code": code}), file=screen.stdin, flush=True)
        answer = json.loads(screen.stdout.readline())["secoracle"]
        print("keep" if answer["admitted"] else answer["reasons"][0])
