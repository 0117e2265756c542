"""Reports the syntax errors of the QL files that are its arguments, and fails if there are any."""

import sys
from collections.abc import Iterator
from pathlib import Path

import tree_sitter_ql
from tree_sitter import Language, Node, Parser

PARSER = Parser(Language(tree_sitter_ql.language()))
# A grammar that accepted one of these would prove nothing.
BROKEN = (b"from File f where select f", b"from File f where exists(f.getName() select f", b'select "open')


def faults(node: Node) -> Iterator[Node]:
    """The innermost nodes with an error. A token that is missing may be hidden, and then its parent stands for it."""
    inner = [child for child in node.children if child.has_error]
    if node.has_error and not inner:
        yield node
    for child in inner:
        yield from faults(child)


def main(paths: list[str]) -> int:
    for text in BROKEN:
        if not PARSER.parse(text).root_node.has_error:
            sys.exit(f"the grammar accepts {text.decode()!r}")
    failed = False
    for path in paths:
        for node in faults(PARSER.parse(Path(path).read_bytes()).root_node):
            row, column = node.start_point
            what = f"missing {node.type}" if node.is_missing else "syntax error"
            print(f"{path}:{row + 1}:{column + 1}: {what}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
