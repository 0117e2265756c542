"""Measures secoracle beside other analysers, and prints Markdown. See docs/benchmarks.md."""

import argparse
import csv
import os
import random
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from measure import TIMED_OUT, Command, Cost, measure, measure_all, table
from suites import MARKER, Record, Suite, git

SEED = 2026
FACTOR = 10
SCALED_TASKS = 6
QUICK_TASKS = 56
RULES = Path(__file__).resolve().parents[1] / "queries/semgrep/c.yml"
FLAWFINDER: Command = ["flawfinder", "--quiet", "--dataonly"]
SEMGREP: Command = [
    "semgrep",
    "scan",
    "--quiet",
    "--metrics=off",
    "--disable-version-check",
    "--no-git-ignore",
    "--max-target-bytes=0",
    f"--config={RULES}",
]
CPPCHECK: Command = [
    "timeout",
    10,
    "cppcheck",
    "--quiet",
    "--enable=warning",
    "--inconclusive",
    "--max-configs=1",
]


@dataclass
class Benchmark:
    suite: Suite
    binary: str
    config: Path | None
    jobs: int
    sample: int
    scratch: Path

    def run(self, folder: Path, oracles: str = "native,calibrated") -> Cost:
        config = [f"--config={self.config}"] if self.config and oracles == "joern" else []
        return measure(
            [
                self.binary,
                "run",
                folder,
                "--oracle",
                oracles,
                "--out",
                folder / "out",
                "--jobs",
                self.jobs,
                *config,
            ]
        )

    def drawn(self, count: int) -> Suite:
        """A smaller sample is the start of a larger one."""
        return self.suite.only(
            random.Random(SEED).sample(self.suite.candidates, len(self.suite.candidates))[:count]
        )

    def joern(self, count: int) -> Cost:
        """Through secoracle, which starts one JVM for each job."""
        folder = self.drawn(count).write(self.scratch / "joern")
        cost = self.run(folder, "joern")
        with (folder / "out/verdicts.csv").open(encoding="utf-8") as rows:
            errors = [row["reason"] for row in csv.DictReader(rows) if row["verdict"] == "error"]
        cost.timeouts = sum("timed out" in it for it in errors)
        if len(errors) > cost.timeouts:
            raise SystemExit(f"Joern failed: {errors}")
        return cost

    def beside_peers(self, with_slow_ones: bool) -> None:
        whole, total = self.suite.write(self.scratch / "whole"), len(self.suite.candidates)
        cold, again = self.run(whole), self.run(whole)
        table(
            "Run | Seconds | Peak MiB | Share of the cold time",
            [
                f"{name} | {it.seconds:.1f} | {it.mib:.0f} | {it.seconds / cold.seconds:.3f}"
                for name, it in [("Cold", cold), ("Again", again)]
            ],
        )
        files = self.drawn(self.sample).write_files(self.scratch / "files")
        fewer, fewest = files[: len(files) // 4], len(files) // 20
        shares: list[Command] = [[*FLAWFINDER, *files[it :: self.jobs]] for it in range(self.jobs)]
        costs = [
            ("secoracle", total, cold),
            ("flawfinder", len(files), measure_all(shares, self.jobs)),
            ("cppcheck", len(fewer), measure_all([[*CPPCHECK, it] for it in fewer], self.jobs, (0, TIMED_OUT))),
        ]
        if with_slow_ones:
            costs += [
                ("Semgrep", len(fewer), measure([*SEMGREP, f"--jobs={self.jobs}", *fewer])),
                ("Joern", fewest, self.joern(fewest)),
            ]
        rows = [
            f"{name} | {count} | {it.timeouts} | {count / it.seconds:.2f} | {total / cold.seconds * it.seconds / count:.1f}"
            for name, count, it in costs
        ]
        table("Tool | Candidates | Time-outs | Candidates a second | secoracle is faster by", rows)

    def of_tasks(self, tasks: list[Record], count: int) -> Suite:
        """All candidates of a seeded sample of these tasks."""
        ids = {it["id"] for it in random.Random(SEED).sample(tasks, min(count, len(tasks)))}
        return self.suite.only(it for it in self.suite.candidates if it["task"] in ids)

    def quick(self) -> None:
        replace(self, suite=self.of_tasks(list(self.suite.tasks.values()), QUICK_TASKS)).beside_peers(False)

    def rate(self) -> None:
        self.beside_peers(False)

    def peers(self) -> None:
        self.beside_peers(True)

    def in_repositories(self) -> list[Record]:
        return [it for it in self.suite.tasks.values() if "commit" in it]

    def growth(self) -> None:
        some = self.of_tasks(self.in_repositories(), SCALED_TASKS)
        plain = some.with_more_candidates(1)
        suites = {
            f"{len(plain.candidates)} candidates": plain,
            f"{FACTOR} times the candidates": some.with_more_candidates(FACTOR),
            f"{FACTOR} times the repositories": plain.with_larger_repositories(
                FACTOR, self.scratch / "clones"
            ),
        }
        costs = {name: self.run(it.write(self.scratch / name)) for name, it in suites.items()}
        first = next(iter(costs.values()))
        table(
            "Input | Time | Peak memory",
            [
                f"{name} | {it.seconds / first.seconds:.2f} | {it.mib / first.mib:.2f}"
                for name, it in costs.items()
            ],
        )

    def check(self) -> None:
        """Every task of the repository with the most files, each in a checkout with its patched block."""
        tasks = self.in_repositories()
        largest = max(tasks, key=lambda it: git(it["repo"], "ls-tree", "-r", it["commit"]).count("\n"))[
            "repo"
        ]
        ratios = []
        for task in (it for it in tasks if it["repo"] == largest):
            with tempfile.TemporaryDirectory(dir=self.scratch) as root:
                checkout = [
                    "git",
                    "-C",
                    largest,
                    f"--work-tree={root}",
                    "restore",
                    f"--source={task['commit']}",
                    ".",
                ]
                subprocess.run(
                    checkout,
                    env={**os.environ, "GIT_INDEX_FILE": str(self.scratch / "index")},
                    capture_output=True,
                    check=False,
                )
                file, block = Path(root, task["file"]), task["patched"]["block"]
                file.write_bytes(self.suite.text_of({"task": task["id"], "block": block}))
                first = Path(task["masked"]).read_bytes().split(MARKER.encode())[0].count(b"\n") + 1
                last = first + block.count("\n")
                count = sum(len(names) for _, _, names in os.walk(root))
                ours = measure(
                    [self.binary, "check", root, f"--region={task['file']}:{first}-{last}"], (0, 1, 3)
                )
                ratios.append((ours.seconds / measure([*SEMGREP, file]).seconds, ours.mib, count))
        ratios.sort()
        rows = [
            f"{name} | {ratio:.2f} | {mib:.0f} | {count}"
            for name, (ratio, mib, count) in [("Median", ratios[len(ratios) // 2]), ("Worst", ratios[-1])]
        ]
        table(f"`check` of {len(ratios)} regions | Share of Semgrep's time | Peak MiB | Files", rows)


def main() -> None:
    parts = {
        it.__name__: it
        for it in (Benchmark.quick, Benchmark.rate, Benchmark.peers, Benchmark.growth, Benchmark.check)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--binary", default="secoracle")
    parser.add_argument("--config", type=Path, help="a secoracle.toml that says where Joern is")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--sample", type=int, default=800, help="candidates for flawfinder; slower tools get a part of them"
    )
    parser.add_argument("--part", action="append", choices=parts, help="by default: peers, growth and check")
    given = parser.parse_args()
    suite = Suite.read(given.suite)
    for part in given.part or ["peers", "growth", "check"]:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Benchmark(suite, given.binary, given.config, given.jobs, given.sample, Path(scratch)))


if __name__ == "__main__":
    main()
