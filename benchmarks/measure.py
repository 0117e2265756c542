"""Times commands, and prints the figures."""

import resource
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
SAMPLING_SECONDS = 0.25


@dataclass
class Cost:
    seconds: float
    mib: float
    timeouts: int = 0


def resident(process: str) -> int:
    """The KiB of a process and all its descendants. Those that end meanwhile count as none."""
    try:
        own = int(Path("/proc", process, "statm").read_text().split()[1]) * resource.getpagesize() // 1024
        lists = [it.read_text() for it in Path("/proc", process, "task").glob("*/children")]
    except OSError:
        return 0
    return own + sum(resident(child) for it in lists for child in it.split())


def measure(command: Command, codes: Sequence[int] = (0,)) -> Cost:
    """The peak is that of all its processes together. GNU time adds that of the largest, which sampling may miss."""
    with tempfile.NamedTemporaryFile() as largest:
        words = ["time", "--quiet", "--format=%M", f"--output={largest.name}", *map(str, command)]
        start, peak = time.perf_counter(), 0
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as ran:
            while True:
                try:
                    said = ran.communicate(timeout=SAMPLING_SECONDS)[1]
                    break
                except subprocess.TimeoutExpired:
                    peak = max(peak, resident(str(ran.pid)))
        seconds = time.perf_counter() - start
        if ran.returncode not in codes:
            raise SystemExit(f"{command[0]} exited with {ran.returncode}: {said.decode(errors='replace')[-2000:]}")
        peak = max(peak, int(Path(largest.name).read_text()))
        return Cost(seconds, peak / 1024, int(ran.returncode == TIMED_OUT))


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
