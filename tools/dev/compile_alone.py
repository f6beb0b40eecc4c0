"""Compiles each source file by itself, which the build does not, to find missing includes."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def commands(build: Path) -> dict[str, list[str]]:
    """For each file that the build compiles as part of another, a command that checks it alone."""
    found = {}
    for unit in json.loads((build / "compile_commands.json").read_text()):
        joined = Path(unit["file"])
        # The CUDA sources are checked as the emulated runtime compiles them.
        if not joined.is_relative_to(build) or joined.suffix == ".cu":
            continue
        words = shlex.split(unit["command"])
        # A file's own helpers may be for the others of its folder, so warnings are for the build.
        flags = [*words[: words.index("-o")], "-w", "-fsyntax-only", "-x", "c++", "-c"]
        for source in re.findall(r'^#include "(.*\.c[cu])"', joined.read_text(), re.M):
            found[source] = ["ccache", *flags, source]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    def compiles(command: list[str]) -> bool:
        return subprocess.run(command, cwd=build, check=False).returncode == 0

    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = list(pool.map(compiles, commands(build).values()))
    print(f"{sum(passed)} of {len(passed)} source files compile alone")
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
