"""Files of cases, laid out as the tests expect them under LODE_SHARED."""

import itertools
import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from feeds import Feeds, Request
from tensors import Refusal, Tensor, to_json


def write_cases(
    path: Path,
    requests: Sequence[Request],
    run: Callable[[Feeds], list[Tensor]],
    tolerances: Mapping[str, float],
    check_lod: bool = True,
) -> None:
    """Large tensors go beside `path`, into files whose names begin like it."""
    lines = []
    for number, request in enumerate(requests):
        stem = f"{path.stem}-{number}"
        feeds = {
            name: to_json(tensor, path.with_name(f"{stem}-in{index}.npy"))
            for index, (name, tensor) in enumerate(request.feeds.items())
        }
        expect = [
            to_json(tensor, path.with_name(f"{stem}-out{index}.npy"))
            for index, tensor in enumerate(run(request.feeds))
        ]
        if not check_lod:
            for tensor in expect:
                del tensor["lod"]
        case = {"name": request.name, "feeds": feeds, "expect": expect, **tolerances}
        lines.append(json.dumps(case, separators=(",", ":")) + "\n")
    path.write_text("".join(lines))


def op_case_files(root: Path, name: str, is_json: bool) -> tuple[Path, Path]:
    """The program and the cases of the op's first free number.

    The tests look only for .pdmodel files under ops/, so a Paddle 3 case becomes a model folder.
    """

    def numbered(number: int) -> tuple[Path, Path]:
        if is_json:
            folder = root / "models" / f"pir-{name}-{number}"
            return folder / "inference.json", folder / "cases.jsonl"
        return root / "ops" / name / f"{number}.pdmodel", root / "ops" / name / f"{number}.jsonl"

    free = (files for files in map(numbered, itertools.count()) if not any(map(Path.exists, files)))
    return next(free)


def copy_model(program: Path, root: Path, name: str, staging: Path) -> Path:
    """Copies the program and the files beside it, but no cases. Gives the folder that it is for."""
    folder = root / "models" / name
    if folder.exists():
        raise Refusal(f"{folder} is there already; remove it, or choose another --name")
    for path in program.parent.iterdir():
        is_other_program = path.suffix in (".pdmodel", ".json") and path != program
        if path.is_file() and not is_other_program and path.suffix not in (".jsonl", ".npy"):
            shutil.copyfile(path, staging / path.name)
    return folder
