"""Measures `check` on code that strains it, and prints Markdown. See docs/benchmarks.md."""

import argparse
from pathlib import Path

from measure import Cost, measure, table

# Safe, vulnerable and undecided. An error ends the benchmark.
VERDICTS = (0, 1, 3)


def check(binary: str, path: Path, *options: str) -> Cost:
    return measure([binary, "check", path, *options], VERDICTS)


def growth(binary: str, folder: Path) -> None:
    rows = []
    for path in sorted(folder.glob("large-*")):
        shape = path.name.removeprefix("large-")
        small, large = check(binary, folder / f"small-{shape}"), check(binary, path)
        rows.append(f"`{shape}` | {large.seconds:.2f} | {large.mib:.0f} | {large.seconds / small.seconds:.1f}")
    table("Large file | Seconds | Peak MiB | Times its small twin", rows)


def whole(binary: str, projects: list[list[Path]]) -> None:
    rows = []
    for root, part in projects:
        one, two = (check(binary, root / part, f"--root={root}", f"--jobs={jobs}") for jobs in (1, 2))
        rows.append(f"{root / part} | {two.seconds:.1f} | {two.mib:.0f} | {one.seconds / two.seconds:.2f}")
    table("Checked whole | Seconds with two jobs | Peak MiB of a worker | Times as fast as one job", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="secoracle")
    parser.add_argument("--twins", type=Path, help="a folder of files named small-X and large-X")
    parser.add_argument(
        "--whole",
        action="append",
        nargs=2,
        type=Path,
        metavar=("ROOT", "PART"),
        help="a project, and a file or a folder in it",
    )
    given = parser.parse_args()
    if given.twins:
        growth(given.binary, given.twins)
    if given.whole:
        whole(given.binary, given.whole)


if __name__ == "__main__":
    main()
