"""The screener: options become flags, and examples become lines."""

import json
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Literal

from ._answer import Screening
from ._binary import find_binary
from ._errors import OptionError
from ._process import Process

Example = str | Mapping[str, object]
"""Code, or a record that holds it."""
AnyPath = str | os.PathLike[str]
# How many examples `screen_all` sends before it waits for the first answer.
AHEAD = 256


def flags(options: Mapping[str, object]) -> Iterator[str]:
    """A collection repeats its flag. With `=`, no value is taken for a flag."""
    for name, given in options.items():
        for value in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
            if value is True:
                yield f"--{name}"
            elif value is not None and value is not False:
                yield f"--{name}={os.fspath(value) if isinstance(value, os.PathLike) else value}"


class Screener:
    """Keeps `secoracle screen` open until it is closed. Threads can share one.

    The options are the command's flags. `arguments` takes any other flag, such as `--allow-local`.
    A wrong one raises `OptionError` at once.
    """

    def __init__(
        self,
        *,
        language: str | None = None,
        cwes: Iterable[int | str] = (),
        admit: Iterable[Literal["unknown", "invalid", "vulnerable"]] = (),
        max_score: float | None = None,
        threats: Iterable[str] = (),
        oracles: Iterable[str] = (),
        abstain: Iterable[str] = (),
        reject_unread: bool = False,
        suite: AnyPath | None = None,
        rules: Iterable[AnyPath] = (),
        config: AnyPath | None = None,
        code_field: str = "code",
        language_field: str = "language",
        file_field: str = "file",
        task_field: str = "task",
        jobs: int | None = None,
        memory: int | str | None = None,
        arguments: Sequence[str] = (),
        binary: AnyPath | None = None,
    ) -> None:
        if sorting := next((it for it in arguments if it.partition("=")[0] in ("--keep", "--reject")), None):
            raise OptionError(f"a screener answers every example and sorts none, so it takes no {sorting}")
        options = {
            "language": language,
            "cwe": cwes,
            "admit": admit,
            "max-score": max_score,
            "threat": threats,
            "oracle": oracles,
            "abstain": abstain,
            "reject-unread": bool(reject_unread),
            "suite": suite,
            "rules": rules,
            "config": config,
            "code-field": code_field,
            "language-field": language_field,
            "file-field": file_field,
            "task-field": task_field,
            "jobs": jobs,
            "memory": memory,
        }
        self._code_field, self._other_fields = code_field, (language_field, file_field, task_field)
        self._process = Process([os.fspath(binary or find_binary()), "screen", "-", *flags(options), *arguments])

    def screen(
        self, example: Example, language: str | None = None, *, file: str | None = None, task: str | None = None
    ) -> Screening:
        """Judges a file's text, a function, some statements, an answer with fences, or a record with one of these."""
        given = {name: it for name, it in zip(self._other_fields, (language, file, task)) if it is not None}
        return self._ask({**self._record(example), **given}).result()

    def screen_all(self, examples: Iterable[Example]) -> Iterator[Screening]:
        """Gives the answers in order. It uses all cores, and reads only a little ahead, so the input may be endless."""
        if isinstance(examples, (str, Mapping)):
            raise TypeError("screen_all takes many examples; screen takes one")
        return self._answers(examples)

    def close(self) -> None:
        """Ends the process. Calling it again does nothing."""
        self._process.close()

    def __enter__(self) -> "Screener":  # noqa: PYI034 - Python 3.10 has no `Self`
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _answers(self, examples: Iterable[Example]) -> Iterator[Screening]:
        due: deque[Future[Screening]] = deque()
        try:
            for example in examples:
                due.append(self._ask(self._record(example)))
                while due and (len(due) >= AHEAD or due[0].done()):
                    yield due.popleft().result()
        except Exception:
            # Those before a failure still get their answers, so the caller can tell where to go on.
            yield from (it.result() for it in due)
            raise
        yield from (it.result() for it in due)

    def _record(self, example: Example) -> Mapping[str, object]:
        if not isinstance(example, (str, Mapping)):
            raise TypeError(f"an example is a str or a mapping, not {type(example).__name__}")
        return {self._code_field: example} if isinstance(example, str) else example

    def _ask(self, record: Mapping[str, object]) -> Future[Screening]:
        return self._process.ask(json.dumps(dict(record)).encode() + b"\n")
