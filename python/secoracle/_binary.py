"""Finds the binary that was installed with this module."""

import shutil
from importlib import metadata
from pathlib import Path

from ._errors import ProcessError

NAME = "secoracle"


def find_binary() -> Path:
    """The wheel's own binary, whatever PATH holds. Only a module that no wheel installed looks on PATH."""
    try:
        wheel = metadata.distribution(NAME)
    except metadata.PackageNotFoundError:
        if found := shutil.which(NAME):
            return Path(found).absolute()
        raise ProcessError(f"{NAME} is neither installed as a wheel nor on PATH") from None
    # `pip install --target` moves the binary here, and leaves its old place in the record.
    moved = f"bin/{NAME}"
    for file in [moved, *(str(it) for it in wheel.files or [] if it.name == NAME)]:
        if (path := Path(str(wheel.locate_file(file)))).is_file():
            return path.resolve()
    raise ProcessError(f"the binary of the wheel in {wheel.locate_file('')} is gone; install the wheel again")
