"""Runs two builds on suites, and lists the rows and findings that differ. See docs/contributing.md."""

import argparse
import csv
import hashlib
import sys
from collections import Counter
from pathlib import Path

from measure import measure
from suites import Record, read_lines

KEY = ("task", "method", "sample", "oracle")
# What may differ in a row, the weightiest first.
COLUMNS = ("verdict", "tests", "score", "reason")


def name_of(record: Record) -> str:
    return " ".join(str(record[it]) for it in KEY)


def rows_of(run: Path) -> dict[str, Record]:
    with (run / "verdicts.csv").open(encoding="utf-8", newline="") as rows:
        return {name_of(row): row for row in csv.DictReader(rows)}


def findings_of(run: Path) -> Counter[str]:
    """A finding is the same while its rule and the line of its harm are."""

    def describe(finding: Record) -> str:
        harm = finding["witness"][-1]["location"]
        kind = f"latent {finding['rule']}" if finding["latent"] else finding["rule"]
        return f"{name_of(finding)}: {kind} at {harm['file']}:{harm['line']}"

    return Counter(map(describe, read_lines(run / "findings.jsonl")))


def changes(old: Path, new: Path) -> dict[str, list[str]]:
    """The lines that tell the differences, by their kinds."""
    before, after = rows_of(old), rows_of(new)
    found: dict[str, list[str]] = {f"Another {it}": [] for it in COLUMNS}
    for name in filter(after.__contains__, before):
        was, now = before[name], after[name]
        if column := next((it for it in COLUMNS if was[it] != now[it]), None):
            sides = [f"    {it['verdict']} ({it['score']}): {it['reason']}" for it in (was, now)]
            found[f"Another {column}"].append("\n".join([name, *sides]))
    found["Rows in one table alone"] = sorted(before.keys() ^ after.keys())
    had, has = findings_of(old), findings_of(new)
    found["Findings gained"] = sorted((has - had).elements())
    found["Findings lost"] = sorted((had - has).elements())
    return {kind: lines for kind, lines in found.items() if lines}


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="a binary")
    parser.add_argument("new", type=Path, help="another")
    parser.add_argument("suites", type=Path, nargs="+")
    parser.add_argument("--oracle", default="native,calibrated")
    parser.add_argument("--shard", default="1/1", help="a fixed share of each suite's tasks, such as 1/10")
    parser.add_argument("--out", type=Path, default=Path("target/changes"), help="keeps the runs and their caches")
    given = parser.parse_args()
    csv.field_size_limit(sys.maxsize)
    binaries = [(it.resolve(), digest(it.read_bytes())) for it in (given.old, given.new)]
    differs = False
    for suite in given.suites:
        name = f"{suite.name}-{digest(f'{suite.resolve()} {given.shard}'.encode())}"
        runs = [given.out / build / name for _, build in binaries]
        for (binary, _), run in zip(binaries, runs):
            measure([binary, "run", suite, f"--oracle={given.oracle}", f"--shard={given.shard}", f"--out={run}"])
        found = changes(*runs)
        print(f"# {suite}: {len(rows_of(runs[1]))} rows, {'changed' if found else 'the same'}")
        for kind, lines in found.items():
            print(f"\n## {kind}: {len(lines)}", *lines, sep="\n", flush=True)
        differs |= bool(found)
    sys.exit(int(differs))


if __name__ == "__main__":
    main()
