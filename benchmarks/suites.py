"""Reads a suite whose candidates are blocks for masked files, and writes others from it."""

import json
import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]
MARKER = "// <MASK>"


def git(repo: Path | str, *arguments: str, text: str = "") -> str:
    command = ["git", "-C", str(repo), *arguments]
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout.strip()


def read_lines(path: Path) -> list[Record]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


@dataclass
class Suite:
    """Its paths are absolute, so it can be written anywhere."""

    tasks: dict[str, Record]
    candidates: list[Record]

    @staticmethod
    def read(folder: Path) -> "Suite":
        tasks = {task["id"]: task for task in read_lines(folder / "tasks.jsonl")}
        for task in tasks.values():
            task.update(
                {key: os.path.abspath(folder / task[key]) for key in ("repo", "masked") if key in task}
            )
        return Suite(tasks, read_lines(folder / "candidates.jsonl"))

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True)
        for name, records in [("tasks", list(self.tasks.values())), ("candidates", self.candidates)]:
            (folder / f"{name}.jsonl").write_text("".join(json.dumps(it) + "\n" for it in records))
        return folder

    def only(self, candidates: Iterable[Record]) -> "Suite":
        kept = list(candidates)
        return Suite({it["task"]: self.tasks[it["task"]] for it in kept}, kept)

    def text_of(self, candidate: Record) -> bytes:
        masked = Path(self.tasks[candidate["task"]]["masked"]).read_bytes()
        return masked.replace(MARKER.encode(), candidate["block"].encode(errors="replace"), 1)

    def write_files(self, folder: Path) -> list[Path]:
        """Each candidate's file, as the other tools see it."""
        folder.mkdir(parents=True)
        paths = []
        for number, candidate in enumerate(self.candidates):
            paths.append(folder / f"{number}{Path(self.tasks[candidate['task']]['file']).suffix}")
            paths[-1].write_bytes(self.text_of(candidate))
        return paths

    def with_more_candidates(self, factor: int) -> "Suite":
        """A comment makes every candidate distinct."""
        return self.only(
            {**it, "sample": number, "block": f"/* {number} */ {it['block']}"}
            for number, it in enumerate(self.candidates * factor)
        )

    def with_larger_repositories(self, factor: int, folder: Path) -> "Suite":
        """Each repository gains copies of itself in new folders, in a clone that borrows its objects."""
        tasks = {}
        for number, (name, task) in enumerate(self.tasks.items()):
            clone = folder / str(number)
            clone.mkdir(parents=True)
            git(clone, "init", "--bare")
            objects = git(task["repo"], "rev-parse", "--path-format=absolute", "--git-path", "objects")
            (clone / "objects/info/alternates").write_text(objects + "\n")
            tree = git(clone, "rev-parse", task["commit"] + "^{tree}")
            copies = "".join(f"\n040000 tree {tree}\tcopy{it}" for it in range(1, factor))
            larger = git(clone, "mktree", "--missing", text=git(clone, "ls-tree", tree) + copies + "\n")
            tasks[name] = {**task, "repo": str(clone), "commit": larger}
        return Suite(tasks, self.candidates)
