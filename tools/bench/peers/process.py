"""The pinned process in which an engine is measured, and what the system says about it."""

import json
import os
import platform
import re
import resource
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from engines import Setting, Unavailable

TIMEOUT_SECONDS = 600


def run_pinned(
    command: Sequence[str | Path],
    job: dict[str, Any],
    setting: Setting,
    max_bytes: int | None = None,
) -> None:
    """The command gets one core for each thread, and `job` as JSON on its standard input."""
    cores = sorted(os.sched_getaffinity(0))[-setting.threads :]

    def confine() -> None:
        os.sched_setaffinity(0, cores)
        if max_bytes is not None:
            # A limit on the address space would also count Paddle's libraries.
            resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))

    try:
        done = subprocess.run(
            command,
            input=json.dumps(job, default=str),
            env=setting.variables(),
            preexec_fn=confine,
            capture_output=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(f"took over {TIMEOUT_SECONDS} s") from None
    if done.returncode:
        errors = re.findall(r"\w*(?:Error|Exception)\b.*", done.stderr)
        raise Unavailable(errors[-1][:200] if errors else f"ended with status {done.returncode}")


def peak_mb() -> float:
    """getrusage would count the parent's memory too."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def processor() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return name[1] if name else platform.machine()
