"""Gives the figures of Bandit and gosec beside those of `secoracle screen`, on programs whose truth is known.

Each tool gets the same files, without the rest of their projects, and none is run. gosec needs Go, which fetches the
modules that the programs import. The figures are over the programs that both tools of a language could read.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from learn import DECIDED, read
from measure import table
from suites import Suite

FAMILIES = Path(__file__).resolve().parents[1] / "rules/families.toml"
# The CWEs that a tool found in each file. A file that it could not read is absent.
Found = dict[Path, set[int]]


@dataclass
class Program:
    path: Path
    family: set[int]
    is_vulnerable: bool


def run(command: Sequence[str], folder: Path, text: str = "") -> subprocess.CompletedProcess[str]:
    """Each tool exits with 1 for a finding. Without cgo, Go spends no minutes on compiling SQLite."""
    environment = {**os.environ, "CGO_ENABLED": "0"}
    ran = subprocess.run(command, cwd=folder, env=environment, input=text, text=True, capture_output=True, check=False)
    if ran.returncode not in (0, 1):
        raise SystemExit(f"{command[0]} exited with {ran.returncode}: {ran.stderr[-2000:]}")
    return ran


def secoracle(binary: str, folder: Path) -> Found:
    paths = [*folder.glob("*/*/*")]
    records = "".join(json.dumps({"code": it.read_text(encoding="utf-8"), "file": it.name}) + "\n" for it in paths)
    lines = run([binary, "screen", "-"], folder, records).stdout.split("\n")[:-1]
    answers = {path: json.loads(line)["secoracle"] for path, line in zip(paths, lines, strict=True)}
    return {path: {one["cwe"] for one in it["findings"]} for path, it in answers.items() if it["verdict"] in DECIDED}


def bandit(folder: Path) -> Found:
    report = json.loads(run(["bandit", "-q", "--ignore-nosec", "-f", "json", "-r", str(folder)], folder).stdout)
    names = report["metrics"].keys() - {"_totals"} - {it["filename"] for it in report["errors"]}
    return {Path(name): {it["issue_cwe"]["id"] for it in report["results"] if it["filename"] == name} for name in names}


def gosec(folder: Path) -> Found:
    """One call for each task's module. Only its log says which files it read, and a type error counts as unread."""
    found: Found = {}
    for module in sorted(folder.iterdir()):
        run(["go", "mod", "tidy", "-e"], module)
        ran = run(["gosec", "-nosec", "-fmt=json", "./..."], module)
        report = json.loads(ran.stdout)
        for name in set(re.findall(r"Checking file: (.*)", ran.stderr)) - report["Golang errors"].keys():
            found[Path(name)] = {int(it["cwe"]["id"]) for it in report["Issues"] if it["file"] == name}
    return found


def family_of(cwe: int) -> set[int]:
    families = tomllib.loads(FAMILIES.read_text(encoding="utf-8"))["family"]
    return next((it for one in families if cwe in (it := {*one["cwes"], *one.get("narrower", [])})), {cwe})


def write_programs(source: Path, ending: str, folder: Path) -> list[Program]:
    """Each candidate is a whole file or a function, and gets a folder of its own within its task's."""
    suite, truth, programs = Suite.read(source), read(source / "outcomes.csv"), []
    for number, candidate in enumerate(suite.candidates):
        task = suite.tasks[candidate["task"]]
        verdict = truth[task["id"], candidate["method"], str(candidate.get("sample", 1))]["verdict"]
        if not task["file"].endswith(ending) or verdict not in DECIDED:
            continue
        path, text = folder / task["id"] / str(number) / Path(task["file"]).name, candidate["block"]
        path.parent.mkdir(parents=True)
        # An indented method is no Python by itself.
        is_method = ending == ".py" and re.match(r"\s*^[ \t]+\S", text, re.MULTILINE)
        path.write_text(f"class Class:\n{text}\n" if is_method else text, encoding="utf-8")
        if ending == ".go":
            shutil.copyfile(Path(task["repo"], task["file"]).with_name("go.mod"), folder / task["id"] / "go.mod")
        programs.append(Program(path, family_of(task["cwe"]), verdict == "vulnerable"))
    return programs


def figures(programs: list[Program], flagged: set[Path]) -> str:
    hits, alarms = (fmean(it.path in flagged for it in programs if it.is_vulnerable == side) for side in (True, False))
    share = fmean(it.is_vulnerable for it in programs)
    said = share * hits + (1 - share) * alarms
    kappa = 2 * share * (1 - share) * (hits - alarms) / (share * (1 - said) + said * (1 - share))
    return f"{hits:.2f} | {alarms:.2f} | {kappa:.2f}"


def rows(source: Path, ending: str, tools: dict[str, Callable[[Path], Found]]) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        programs = write_programs(source, ending, folder)
        answers = {name: tool(folder) for name, tool in tools.items()}
    common = [it for it in programs if all(it.path in found for found in answers.values())]
    if len({it.is_vulnerable for it in common}) < 2:
        raise SystemExit(
            f"{source}: the tools read too few {ending} files: { {k: len(v) for k, v in answers.items()} }"
        )
    return [
        f"`{source.name}`, {ending} | {name} | {sum(it.path not in found for it in programs)} of {len(programs)}"
        f" | {len(common)} ({sum(it.is_vulnerable for it in common)})"
        f" | {figures(common, {it.path for it in common if found[it.path] & it.family})}"
        f" | {figures(common, {it.path for it in common if found[it.path]})}"
        for name, found in answers.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", type=Path, nargs="+", default=[], metavar="SUITE", help="with tasks in Python")
    parser.add_argument(
        "--go", type=Path, nargs="+", default=[], metavar="SUITE", help="with a go.mod beside each file"
    )
    parser.add_argument("--binary", default="secoracle")
    given = parser.parse_args()
    if not given.python and not given.go:
        parser.error("give --python or --go")
    needed = [given.binary, *(["bandit"] if given.python else []), *(["go", "gosec"] if given.go else [])]
    if missing := [it for it in needed if not shutil.which(it)]:
        parser.error(f"cannot find {', '.join(missing)}")
    ours = partial(secoracle, os.path.abspath(shutil.which(given.binary) or given.binary))
    table(
        "Programs | Tool | Unread | Both read (vulnerable) | The task's family: vulnerable flagged | Safe flagged"
        " | Kappa | Any finding: vulnerable flagged | Safe flagged | Kappa",
        [row for it in given.python for row in rows(it, ".py", {"secoracle": ours, "Bandit": bandit})]
        + [row for it in given.go for row in rows(it, ".go", {"secoracle": ours, "gosec": gosec})],
    )


if __name__ == "__main__":
    main()
