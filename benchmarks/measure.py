"""Times commands, and prints the figures."""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[object]
# The exit code of coreutils' `timeout`.
TIMED_OUT = 124


@dataclass
class Cost:
    seconds: float
    mib: float
    timeouts: int = 0


def measure(command: Command, codes: Sequence[int] = (0,)) -> Cost:
    """GNU time gives the peak, since a child of this process would inherit ours."""
    with tempfile.NamedTemporaryFile() as peak:
        words = ["time", "--quiet", "--format=%M", f"--output={peak.name}", *map(str, command)]
        start = time.perf_counter()
        ran = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
        seconds = time.perf_counter() - start
        if ran.returncode not in codes:
            raise SystemExit(
                f"{command[0]} exited with {ran.returncode}: {ran.stderr.decode(errors='replace')[-2000:]}"
            )
        return Cost(seconds, int(Path(peak.name).read_text()) / 1024, int(ran.returncode == TIMED_OUT))


def measure_all(commands: Sequence[Command], jobs: int, codes: Sequence[int] = (0,)) -> Cost:
    """The time is their sum over `jobs`, so a core that idles at the end costs nothing."""
    with ThreadPoolExecutor(jobs) as pool:
        costs = list(pool.map(lambda command: measure(command, codes), commands))
    return Cost(
        sum(it.seconds for it in costs) / jobs, max(it.mib for it in costs), sum(it.timeouts for it in costs)
    )


def table(header: str, rows: list[str]) -> None:
    rule = " | ".join("---" for _ in header.split("|"))
    print("".join(f"| {row} |\n" for row in [header, rule, *rows]), flush=True)
