"""Measures other analysers as oracles, and prints Markdown. See docs/benchmarks.md."""

import argparse
import csv
import json
import random
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from measure import measure, table
from suites import Record, read_lines

HERE = Path(__file__).resolve().parent
KEY = ("task", "method", "sample")
SEMGREP = "semgrep scan --quiet --metrics=off --disable-version-check --no-git-ignore --jobs=1 --timeout=0"
# Each tool's own call, before its output's path and the files.
CALLS = {
    "bandit": "bandit --quiet --exit-zero --format=sarif --output=",
    "semgrep": f"{SEMGREP} --config={HERE.parent}/queries/semgrep/python.yml --sarif-output=",
    "cppcheck": "cppcheck --quiet --enable=warning --inconclusive --max-configs=1 --output-format=sarif --output-file=",
}


def rows_of(path: Path) -> list[Record]:
    with path.open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines))


def write_rows(path: Path, rows: list[list[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def draw(suite: Path, count: int, path: Path) -> None:
    """Candidates whose PoC has decided, from every task in turn."""
    dice, by_task = random.Random(1), defaultdict(list)
    for row in rows_of(suite / "outcomes.csv"):
        if row["verdict"] in ("safe", "vulnerable"):
            by_task[row["task"]].append([row[it] for it in KEY])
    turns = [(turn, dice.random(), key) for keys in by_task.values() for turn, key in enumerate(dice.sample(keys, len(keys)))]
    write_rows(path, [list(KEY), *sorted(it[2] for it in sorted(turns)[:count])])


def accuracy(binary: str, suite: Path, sample: Path, oracles: list[str], out: Path) -> None:
    """Only totals are read. The policies of one tool run together, since they share its scans."""
    rows, truth, keys = [], out / f"{suite.name}.csv", [[row[it] for it in KEY] for row in rows_of(sample)]
    out.mkdir(parents=True, exist_ok=True)
    outcomes = {tuple(row[it] for it in KEY): row["verdict"] for row in rows_of(suite / "outcomes.csv")}
    write_rows(truth, [[*KEY, "oracle", "verdict"], *([*key, "poc", outcomes[tuple(key)]] for key in keys)])
    for names in oracles:
        run = out / suite.name / names.split(",")[0]
        # A second run would take its verdicts from the cache, and have no times.
        if not (run / "run.json").exists():
            subprocess.run([binary, "run", suite, "--oracle", names, "--only", sample, "--out", run], check=True)
        efforts = json.loads((run / "run.json").read_text())["oracles"]
        compare = [binary, "compare", str(run), str(truth), "--truth", "poc", "--format", "json"]
        for it in json.loads(subprocess.run(compare, check=True, capture_output=True).stdout)["oracles"]:
            seconds = efforts[it["oracle"]]["seconds"] / len(keys)
            rows.append(f"`{it['oracle']}` | {figures(it)} | {seconds:.2f}")
    table(f"{suite.name} | Decided | Recall | False alarms | Kappa | Seconds a candidate", rows)


def figures(oracle: Record) -> str:
    """What an oracle has not decided counts as not flagged."""
    it = oracle["figures"]
    alarms = it["false_positives"] / (it["false_positives"] + it["true_negatives"])
    low, high = it["intervals"]["kappa"]
    return f"{it['coverage']:.2f} | {it['recall']:.2f} | {alarms:.2f} | {it['kappa']:.2f} ({low:.2f} to {high:.2f})"


def overhead(binary: str, tool: str, suite: Path) -> str:
    """One job against one call of the tool on the same files."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subprocess.run([binary, "export", suite, "--out", folder / "files"], check=True)
        index = read_lines(folder / "files/index.jsonl")
        files = [folder / "files" / it["folder"] / it["file"] for it in index if "folder" in it]
        # Each is called as suits it best. Semgrep is ten times slower with a list of absolute paths.
        targets = [folder / "files"] if tool == "semgrep" else files
        own = measure([*f"{CALLS[tool]}{folder}/own.sarif".split(), *targets]).seconds
        ours = measure([binary, "run", suite, "--oracle", tool, "--jobs", "1", "--out", folder / "run"]).seconds
    return f"{tool} | {len(files)} | {own:.1f} | {ours:.1f} | {ours / own:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="secoracle")
    parts = parser.add_subparsers(dest="part", required=True)
    judged = parts.add_parser("accuracy", help="judge the kept sample of a suite")
    judged.add_argument("suite", type=Path)
    judged.add_argument("oracles", nargs="+")
    judged.add_argument("--draw", type=int, metavar="COUNT", help="replace the sample first")
    judged.add_argument("--out", type=Path, default=HERE.parent / "target/analysers")
    timed = parts.add_parser("overhead", help="time runs against the tools' own calls")
    for tool in CALLS:
        timed.add_argument(f"--{tool}", type=Path, metavar="SUITE")
    given = parser.parse_args()
    if given.part == "overhead":
        rows = [overhead(given.binary, tool, suite) for tool in CALLS if (suite := getattr(given, tool))]
        table("Tool | Candidates | Its own call, seconds | `run`, seconds | Ratio", rows)
        return
    sample = HERE / f"sample-{given.suite.name}.csv"
    if given.draw:
        draw(given.suite, given.draw, sample)
    accuracy(given.binary, given.suite, sample, given.oracles, given.out)


if __name__ == "__main__":
    main()
