"""Holds Lode's Python to Paddle's, call by call, and rewrites digests.tsv.

    python compare.py FOLDER PADDLE2_PYTHON PADDLE3_PYTHON

Each Paddle runs and exports every line of calls.txt. Lode must build the same results as Paddle 2,
and run each export as its maker does. FOLDER keeps the exports, so only new lines run again.
"""

import hashlib
import inspect
import json
import os
import re
import subprocess
import sys
import traceback
import warnings
from functools import reduce
from pathlib import Path

import numpy as np
from calls import DIGESTS, all_calls, as_fed, digest, run

MODULES = ["", "linalg", "nn", "nn.functional", "optimizer", "static.nn", "vision.ops"]


def folder_of(root, call):
    return root / hashlib.sha256(call.encode()).hexdigest()[:16]


def signatures(api):
    """The names of the parameters of each function and class."""
    found = {}
    for path in MODULES:
        module = reduce(getattr, filter(None, path.split(".")), api)
        for name in module.__all__:
            try:
                parameters = inspect.signature(getattr(module, name)).parameters
                found[f"{path}.{name}"] = [each for each in parameters if each != "name"]
            except (AttributeError, TypeError, ValueError):
                continue
    return found


def record(root):
    """Under Paddle. Each call has a process of its own, since some of them crash."""
    import paddle

    paddle.enable_static()
    root.mkdir(parents=True, exist_ok=True)
    (root / "signatures.json").write_text(json.dumps(signatures(paddle)))
    for call in all_calls():
        if (folder := folder_of(root, call)).exists():
            continue
        folder.mkdir()
        if os.fork() == 0:
            try:
                feeds, results = run(paddle, call, str(folder / "model"))
                np.savez(folder / "feeds", **feeds)
                np.savez(folder / "results", *results)
            except Exception:
                (folder / "error").write_text(traceback.format_exc())
            os._exit(0)
        os.wait()


def difference(compute, expected):
    try:
        got = compute()
        assert len(got) == len(expected), f"{len(got)} results, and not {len(expected)}"
        for own, theirs in zip(got, expected, strict=True):
            np.testing.assert_allclose(np.asarray(own), theirs, 1e-4, 1e-5, strict=True)
    except Exception as error:
        return " ".join(f"{type(error).__name__}: {error}".split())[:300]
    return None


def run_export(lode, folder):
    model, feeds = lode.load(folder / "model"), np.load(folder / "feeds.npz")
    got = model(as_fed(lode, {name: feeds[name] for name in model.input_names}))
    return got if isinstance(got, tuple) else [got]


def problems(lode, root, call, digests):
    versions = re.findall(r"# Paddle (\d)", call) or ["2", "3"]
    for version in versions:
        folder = folder_of(root / version, call)
        if not (folder / "results.npz").exists():
            print(f"Paddle {version} fails by itself: {call}")
            continue
        expected = list(np.load(folder / "results.npz").values())
        if version == versions[0]:
            problem = difference(lambda: run(lode, call)[1], expected)
            yield "built", problem
            digests[call] = json.dumps([digest(each) for each in expected])
        if any(folder.glob("model.*")):
            yield f"export {version}", difference(lambda f=folder: run_export(lode, f), expected)


def main(root, *pythons):
    import lode

    for version, python in zip("23", pythons, strict=True):
        subprocess.run([python, __file__, root / version], check=True, capture_output=True)
    lode.enable_static()
    warnings.simplefilter("ignore")
    digests, failed = {}, False
    for call in all_calls():
        for what, problem in problems(lode, root, call, digests):
            if problem:
                failed = True
                print(f"DIFFERS, {what}: {call}\n    {problem}")
    DIGESTS.write_text("".join(f"{call}\t{summary}\n" for call, summary in digests.items()))
    own, theirs = signatures(lode), json.loads((root / "2/signatures.json").read_text())
    words = set(re.findall(r"\w+", " ".join(all_calls())))
    both = sorted(name for name in own.keys() & theirs.keys() if not name.endswith("_"))
    print("Not called:", *(name for name in both if name.rpartition(".")[2] not in words))
    for name in both:
        if own[name][: len(theirs[name])] != theirs[name]:
            print(f"Other parameters: {name} has {own[name]}, and in Paddle {theirs[name]}")
    return failed


if __name__ == "__main__":
    if len(sys.argv) == 2:
        record(Path(sys.argv[1]))
    else:
        sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
