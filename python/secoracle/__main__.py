"""`python -m secoracle` runs the binary, also where it is not on PATH."""

import os
import sys

from . import find_binary

if __name__ == "__main__":
    binary = find_binary()
    os.execv(binary, [str(binary), *sys.argv[1:]])
