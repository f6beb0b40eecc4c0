"""Runs clang-tidy on each translation unit of a build, unless it has passed as it is now."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "lode" / "tidy"


def output_of(command: list[str], folder: Path) -> bytes:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def fingerprint(build: Path, command: str, settings: bytes) -> str:
    """Covers the flags and every file that the compiler read, wherever the checkout is."""
    words = shlex.split(command)
    listing = output_of(["ninja", "-t", "deps", words[words.index("-o") + 1]], build)
    paths = [line.strip() for line in listing.decode().splitlines()[1:] if line]
    if not paths:
        raise SystemExit(f"nothing is known of '{words[-1]}'; build everything first")
    digest = hashlib.sha256(settings)
    for part in [command.encode(), *((build / path).read_bytes() for path in paths)]:
        digest.update(part.replace(bytes(ROOT), b""))
    return digest.hexdigest()


def check(build: Path, unit: dict[str, str], settings: bytes) -> bool:
    stamp = PASSED / fingerprint(build, unit["command"], settings)
    if stamp.exists():
        return True
    # The flags are g++'s, and its warnings are for it to give.
    command = ["clang-tidy", "-p", str(build), "--quiet", "--extra-arg=-w", unit["file"]]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout, result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    # The CUDA sources are checked as the emulated runtime compiles them.
    units = [
        unit
        for unit in json.loads((build / "compile_commands.json").read_text())
        if not unit["file"].endswith((".cu", ".pb.cc")) and "site-packages" not in unit["file"]
    ]
    settings = output_of(["clang-tidy", "--version"], ROOT).partition(b"Host")[0]
    settings += (ROOT / ".clang-tidy").read_bytes() + Path(__file__).read_bytes()
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = list(pool.map(lambda unit: check(build, unit, settings), units))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} translation units are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
