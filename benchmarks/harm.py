"""Counts how often the harm that `calibrate` finds without `crash` lies in the crash's top frame.

The baseline is the function that the fix changes, which Universal Ctags names.
"""

import argparse
import csv
import json
import re
import subprocess
import tempfile
from pathlib import Path

from measure import table
from suites import MARKER, Record, Suite


def plain(function: str) -> str:
    """Without its classes, its template's arguments and its parameters."""
    while (shorter := re.sub(r"<[^<>]*>", "", function)) != function:
        function = shorter
    return re.split(r"::|\s", function.replace("(anonymous namespace)", "").split("(")[0].strip())[-1]


def changed_function(suite: Suite, task: Record, scratch: Path) -> str:
    if "masked" in task:
        line = Path(task["masked"]).read_bytes().split(MARKER.encode())[0].count(b"\n") + 1
        text = suite.text_of({"task": task["id"], **task["vulnerable"]})
    else:
        show = ["git", "-C", task["repo"], "show", f"{task['commit']}:{task['file']}"]
        line, text = task["lines"][0], subprocess.check_output(show)
    file = scratch / Path(task["file"]).name
    file.write_bytes(text)
    listing = subprocess.check_output(["ctags", "--output-format=json", "--fields=+n", "-f", "-", str(file)])
    tags = [json.loads(it) for it in listing.splitlines()]
    before = [(it["line"], it["name"]) for it in tags if it["kind"] == "function" and it["line"] <= line]
    return plain(max(before, default=(0, ""))[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--binary", default="secoracle")
    arguments = parser.parse_args()
    suite = Suite.read(arguments.suite)
    frames = {name: task.pop("crash", {}).get("frames") for name, task in suite.tasks.items()}
    tops = {name: plain(own[0]) for name, own in frames.items() if own}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        command = [arguments.binary, "calibrate", suite.write(scratch / "suite"), "--out", scratch / "queries"]
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        with (scratch / "queries/report.csv").open(encoding="utf-8") as report:
            harms = {row["task"]: plain(row["harm"]) for row in csv.DictReader(report)}
        changed = {name: changed_function(suite, suite.tasks[name], scratch) for name in tops}
    found, baseline = (sum(said[name] == top for name, top in tops.items()) for said in (harms, changed))
    table("Tasks | The harm is the top frame | The changed function is", [f"{len(tops)} | {found} | {baseline}"])


if __name__ == "__main__":
    main()
