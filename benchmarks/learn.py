"""Replays `learn` on a suite whose outcomes are all recorded, and prints kappa on the candidates that were not run.

RUN is the folder of a static run of the suite. It prints totals only.
"""

import argparse
import csv
import random
import subprocess
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from measure import measure, table
from suites import Suite

Key = tuple[str, str, str]
Table = dict[Key, dict[str, str]]
DECIDED = ("vulnerable", "safe")
COLUMNS = ["task", "method", "sample", "oracle", "verdict", "tests"]
SERIES = ["One round", "With `--budget`", "Five rounds", "With both", "Random", "Commonest outcome"]


def read(path: Path) -> Table:
    with path.open(newline="", encoding="utf-8") as file:
        return {(row["task"], row["method"], row["sample"]): row for row in csv.DictReader(file)}


@dataclass
class Replay:
    binary: str
    suite: Path
    run: Path
    scratch: Path

    @cached_property
    def truth(self) -> Table:
        return read(self.suite / "outcomes.csv")

    def learn(self, step: str, chosen: list[Key], *options: str) -> Table:
        """The command sees the outcomes of the chosen candidates, and no others."""
        known, out = self.scratch / "known.csv", self.scratch / "out.csv"
        with known.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(self.truth[key] for key in chosen)
        command = [self.binary, "learn", step, str(self.suite), str(self.run), *options, str(known), f"--out={out}"]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        return read(out)

    def planned(self, limit: str, rounds: list[int]) -> list[Key]:
        chosen: list[Key] = []
        for runs in rounds:
            chosen += self.learn("plan", chosen, f"{limit}={runs}", "--known")
        return chosen

    def drawn(self, runs: int) -> list[Key]:
        """Among those that pass the gate, as far as they go."""
        said, dice = self.learn("apply", []), random.Random(1)
        tasks = defaultdict(list)
        for key in sorted(self.truth, key=lambda it: (said[it]["verdict"] == "invalid", dice.random())):
            tasks[key[0]].append(key)
        return [key for own in tasks.values() for key in own[:runs]]

    def kappa(self, chosen: list[Key], flagged: set[Key]) -> str:
        rest = [key for key in self.truth.keys() - set(chosen) if self.truth[key]["verdict"] in DECIDED]
        cells = Counter((self.truth[key]["verdict"] == "vulnerable", key in flagged) for key in rest)
        tp, fp, fn, tn = cells[True, True], cells[False, True], cells[True, False], cells[False, False]
        return f"{2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)):.3f}"

    def learned(self, chosen: list[Key]) -> str:
        said = self.learn("apply", chosen)
        return self.kappa(chosen, {key for key, row in said.items() if row["verdict"] == "vulnerable"})

    def commonest(self, chosen: list[Key]) -> str:
        votes = Counter((key[0], self.truth[key]["verdict"]) for key in chosen)
        return self.kappa(chosen, {key for key in self.truth if votes[key[0], "vulnerable"] > votes[key[0], "safe"]})

    def row(self, runs: int) -> str:
        drawn, tasks = self.drawn(runs), len({key[0] for key in self.truth})
        rounds = [1] * runs if runs <= 5 else [runs // 5 + (it < runs % 5) for it in range(5)]
        plans = [
            self.planned("--per-task", [runs]),
            self.planned("--budget", [runs * tasks]),
            self.planned("--per-task", rounds),
            self.planned("--budget", [it * tasks for it in rounds]),
            drawn,
        ]
        return " | ".join([str(runs), *map(self.learned, plans), self.commonest(drawn)])

    def cost(self) -> str:
        known, out = self.scratch / "known.csv", self.scratch / "out.csv"
        start = [self.suite, self.run, "--out", out]
        self.learn("apply", self.planned("--per-task", [5]))
        steps: list[list[object]] = [["plan", *start, "--per-task=5"], ["apply", *start, known]]
        costs = [measure([self.binary, "learn", *step]) for step in steps]
        return f"{len(self.truth)} | {costs[0].seconds:.1f} | {costs[1].seconds:.1f} | {max(it.mib for it in costs):.0f}"

    def grown(self, factor: int) -> "Replay":
        """Six random tasks. Each copy of a candidate ends in a declaration of its own, so that none equals another."""
        whole, folder = Suite.read(self.suite), self.scratch / str(factor)
        tasks = random.Random(1).sample(sorted(whole.tasks), 6)
        originals = [it for it in whole.candidates if it["task"] in tasks] * factor
        copies = [{**it, "sample": at, "block": f"{it['block']}\n;int copy{at};"} for at, it in enumerate(originals)]
        whole.only(copies).write(folder)
        with (folder / "outcomes.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
            writer.writeheader()
            for at, it in enumerate(originals):
                writer.writerow({**self.truth[it["task"], it["method"], str(it.get("sample", 1))], "sample": at})
        measure([self.binary, "run", folder, "--oracle=calibrated", "--out", folder / "run"])
        return Replay(self.binary, folder, folder / "run", self.scratch)


def plot(rows: list[str], path: Path) -> None:
    lines = [f"$rows using 1:{at} with linespoints lw 2 title '{name.replace('`', '')}'" for at, name in enumerate(SERIES, 2)]
    script = [
        "$rows << END",
        *(it.replace("|", "") for it in rows),
        "END",
        "set terminal svg size 640,400 background 'white' font 'sans-serif,13'",
        "set key bottom right; set grid; set yrange [0:1]",
        "set xlabel 'PoC runs a task'; set ylabel 'kappa on the candidates that were not run'",
        "plot " + ", ".join(lines),
    ]
    path.write_text(subprocess.check_output(["gnuplot"], input="\n".join(script), text=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--binary", default="secoracle")
    parser.add_argument("--runs", type=int, nargs="+", default=[1, 2, 3, 5, 10, 20], help="for each task")
    parser.add_argument("--plot", type=Path, help="also draw the figures into this file, with gnuplot")
    parser.add_argument("--cost", action="store_true", help="measure time and memory instead, on a suite in C")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        replay = Replay(arguments.binary, arguments.suite, arguments.run, Path(scratch))
        if arguments.cost:
            rows = [replay.cost(), replay.grown(1).cost(), replay.grown(10).cost()]
            table("Candidates | Seconds to plan | To apply | Peak MiB", rows)
        else:
            rows = [" | ".join(["0", *[replay.learned([])] * 5, "0"]), *map(replay.row, arguments.runs)]
            table(" | ".join(["Runs a task", *SERIES]), rows)
            if arguments.plot:
                plot(rows, arguments.plot)


if __name__ == "__main__":
    main()
