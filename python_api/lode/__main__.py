"""Hands over to the `lode` command that is installed with the package."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).parent / "bin" / "lode", ["lode", *sys.argv[1:]])


if __name__ == "__main__":
    main()
