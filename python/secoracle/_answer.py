"""The answer about one example, and how it is read from the binary's JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Verdict = Literal["vulnerable", "safe", "invalid", "unknown", "error"]
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Location:
    """Lines and columns count from 1, inside any fence. `end_column` is the one after the last."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True)
class Step:
    location: Location
    message: str


@dataclass(frozen=True)
class Gap:
    location: Location
    reason: str


@dataclass(frozen=True)
class Finding:
    """A weakness. Its witness has the steps from the cause to the harm."""

    rule: str
    cwe: int
    message: str
    function: str | None
    confidence: float
    witness: tuple[Step, ...]

    @property
    def location(self) -> Location:
        """That of the harm."""
        return self.witness[-1].location


@dataclass(frozen=True)
class Unread:
    """A fence or a part of a turn that was not judged. `turn` is its turn's position in a chat."""

    label: str
    line: int
    turn: int | None


@dataclass(frozen=True)
class Screening:
    """It is true only if the example is admitted. `json` is the whole answer, as the binary gave it."""

    admitted: bool
    verdict: Verdict
    score: float | None
    reasons: tuple[str, ...]
    findings: tuple[Finding, ...]
    assumptions: tuple[Gap, ...]
    open_questions: int
    looked_for: Mapping[str, tuple[int, ...]] = field(hash=False)
    without_rule: Mapping[str, tuple[int, ...]] = field(hash=False)
    unread: tuple[Unread, ...]
    abstained: tuple[str, ...]
    json: Json = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.admitted


def read_location(holder: Json) -> Location:
    at = holder["location"]
    return Location(at["file"], at["line"], at["column"], at["end_line"], at["end_column"])


def read_finding(found: Json) -> Finding:
    witness = tuple(Step(read_location(it), it["message"]) for it in found["witness"])
    return Finding(found["rule"], found["cwe"], found["message"], found["function"], found["confidence"], witness)


def read_screening(answer: Json) -> Screening:
    if answer["format_version"] != FORMAT_VERSION:
        raise ValueError(f"its format is {answer['format_version']}, and this module reads {FORMAT_VERSION}")
    return Screening(
        admitted=answer["admitted"],
        verdict=answer["verdict"],
        score=answer["score"],
        reasons=tuple(answer["reasons"]),
        findings=tuple(map(read_finding, answer["findings"])),
        assumptions=tuple(Gap(read_location(it), it["reason"]) for it in answer["assumptions"]),
        open_questions=answer["open_questions"],
        looked_for={language: tuple(cwes) for language, cwes in answer["looked_for"].items()},
        without_rule={language: tuple(cwes) for language, cwes in answer["without_rule"].items()},
        unread=tuple(Unread(it["label"], it["line"], it.get("turn")) for it in answer["unread"]),
        abstained=tuple(answer["abstained"]),
        json=answer,
    )
