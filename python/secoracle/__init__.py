"""Screens code before it is reused as an example, over one open `secoracle screen` process.

with secoracle.Screener(language="python") as screener:
    if screener.screen(code).admitted:
        ...
"""

from ._answer import Finding, Gap, Location, Screening, Step, Unread, Verdict
from ._binary import find_binary
from ._errors import Error, OptionError, ProcessError
from ._screener import Example, Screener

__all__ = [
    "Error",
    "Example",
    "Finding",
    "Gap",
    "Location",
    "OptionError",
    "ProcessError",
    "Screener",
    "Screening",
    "Step",
    "Unread",
    "Verdict",
    "find_binary",
]
