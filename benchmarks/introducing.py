"""Measures `trace` beside `git blame` on V-SZZ's verified commits, and prints Markdown. See docs/benchmarks.md."""

import argparse
import csv
import json
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from measure import table

HERE = Path(__file__).resolve().parent
LISTS = "HEAD:ICSE2022ReplicationPackage/data/verified_cve_with_versions_{}.json"
SOURCES = ["*.c", "*.h", "*.java", ":!*/test/*", ":!*Test.java"]
NO_CODE = re.compile(r"\W*$|\s*(import |/?\*|//)")


@dataclass
class Fix:
    cve: str
    repo: Path
    commit: str
    truth: tuple[str, ...]


def git(repo: Path, *words: str) -> str:
    return subprocess.run(["git", "-C", repo, *words], check=True, capture_output=True, text=True, errors="replace").stdout


def fixes(clones: Path, half: str) -> list[Fix]:
    with (HERE / "sample-trace.csv").open(encoding="utf-8") as lines:
        repos = {it["cve"]: clones / it["repo"].replace("/", "+") / "repo" for it in csv.DictReader(lines) if it["half"] == half}
    records = [it for name in ("C", "Java") for it in json.loads(git(clones / "baolingfeng+V-SZZ/repo", "show", LISTS.format(name)))]
    found = []
    for record in (it for it in records if it["cve_id"] in repos):
        for fix in record["fixing_details"]:
            true = [it for it in fix["inducing_commits"] if it["is_true_inducing"] == "True"]
            names = " ".join(f"{it['commit_id']} {it['duplicated_inducing_commit'] or ''}" for it in true)
            found.append(Fix(record["cve_id"], repos[record["cve_id"]], fix["fixing_commit"], tuple(re.findall(r"\w+", names))))
    return found


def by_blame(fix: Fix) -> list[str]:
    """The commits that last changed the lines of code which the fix removes, the most blamed first."""
    blamed: Counter[str] = Counter()
    file, number = "", 0
    for line in git(fix.repo, "diff", "-U0", f"{fix.commit}^", fix.commit, "--", *SOURCES).split("\n"):
        if line.startswith("--- "):
            file = line.removeprefix("--- a/")
        elif hunk := re.match(r"@@ -(\d+)", line):
            number = int(hunk[1])
        elif line.startswith("-"):
            if not NO_CODE.match(line[1:]):
                blamed[git(fix.repo, "blame", "--porcelain", f"-L{number},{number}", f"{fix.commit}^", "--", file).split()[0]] += 1
            number += 1
    return [commit for commit, _ in blamed.most_common(3)]


def by_trace(binary: str, fix: Fix, out: Path) -> list[str]:
    """A failure has no suspects."""
    ran = subprocess.run([binary, "trace", fix.repo, fix.commit, "--format", "json", "--jobs", "1"], check=False, capture_output=True)
    (out / f"{fix.cve}-{fix.commit[:8]}.json").write_bytes(ran.stdout or ran.stderr)
    return [it["commit"] for it in json.loads(ran.stdout)["suspects"]] if ran.returncode == 0 else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder with OWNER+NAME/repo for V-SZZ and each repository of the sample")
    parser.add_argument("half", choices=["tuning", "check"])
    parser.add_argument("--binary", default="secoracle")
    parser.add_argument("--out", type=Path, default=HERE.parent / "target/trace")
    given = parser.parse_args()
    chosen, out = fixes(given.clones, given.half), given.out / given.half
    out.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(2) as pool:
        answers = {"`git blame`": list(pool.map(by_blame, chosen)), "`trace`": list(pool.map(lambda it: by_trace(given.binary, it, out), chosen))}

    def share(suspects: list[list[str]], count: int) -> str:
        right = sum(any(it.startswith(fix.truth) for it in own[:count]) for fix, own in zip(chosen, suspects, strict=True))
        return f"{right} ({right / len(chosen):.2f})"

    rows = [f"{name} | {share(it, 1)} | {share(it, 3)}" for name, it in answers.items()]
    table(f"{len(chosen)} fixes | The first suspect is right | One of the first three is", rows)


if __name__ == "__main__":
    main()
