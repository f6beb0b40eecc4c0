"""Usage: python -m lode.compat SCRIPT [ARGUMENT...]
       python -m lode.compat -m MODULE [ARGUMENT...]

Runs Python so that `import paddle` gives Lode, in that process and in all that it starts.
"""

import os
import sys
from importlib.util import find_spec

from lode.compat import _FOLDER


def _interpreter_options() -> list[str]:
    """Those before `-m lode.compat`. The last of them may be joined to it, as in `-um`."""
    words = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    module = words.pop()
    last = (module.removesuffix("lode.compat") or words.pop()).removesuffix("m")
    return words if last == "-" else [*words, last]


def main() -> None:
    if sys.argv[1:2] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return
    if len(sys.argv) < 2:
        print(__doc__, end="", file=sys.stderr)
        sys.exit(2)
    if sys.flags.ignore_environment:
        sys.exit("lode.compat: Python ignores PYTHONPATH under -E and -I; install lode-as-paddle")
    if (other := find_spec("paddle")) and other.origin and other.submodule_search_locations:
        print(f"lode.compat: this run uses Lode in place of {other.origin}", file=sys.stderr)
    folders = [str(_FOLDER), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.execv(sys.executable, [sys.executable, *_interpreter_options(), *sys.argv[1:]])


if __name__ == "__main__":
    main()
