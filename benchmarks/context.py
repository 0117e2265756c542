"""Scores `context` and the enclosing function against gold blocks. See docs/benchmarks.md."""

import argparse
import json
import subprocess
from pathlib import Path

from suites import Record, read_lines

HERE = Path(__file__).resolve().parent


def answer(binary: str, clones: Path, task: Record) -> Record:
    clone, (first, last) = clones / task["repo"].replace("/", "+") / "repo", task["region"]["lines"]
    place = ["--commit", task["commit"], "--region", f"{task['region']['file']}:{first}-{last}", "--task", task["task"]]
    found: Record = json.loads(subprocess.run([binary, "context", clone, *place], check=True, capture_output=True).stdout)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder with OWNER+NAME/repo for each repository")
    parser.add_argument("gold", type=Path)
    parser.add_argument("--binary", default="secoracle")
    parser.add_argument("--out", type=Path, default=HERE.parent / "target/context")
    given = parser.parse_args()
    answers = [answer(given.binary, given.clones, it) for it in read_lines(given.gold)]
    cores = [{"task": it["task"], "blocks": [block for block in it["blocks"] if block["role"] == "core"]} for it in answers]
    given.out.mkdir(parents=True, exist_ok=True)
    for name, records in (("context", answers), ("baseline", cores)):
        path = given.out / f"{name}.jsonl"
        path.write_text("".join(json.dumps(it) + "\n" for it in records), encoding="utf-8")
        print(name, flush=True)
        subprocess.run([given.binary, "context", "score", given.gold, path], check=True)


if __name__ == "__main__":
    main()
