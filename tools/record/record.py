"""Records Paddle's answers as cases for `lode check`. Run it with a Python that has Paddle.

Paddle 2.6 records .pdmodel programs, and Paddle 3 JSON ones. For examples, see
docs/contributing/comparing-with-paddle.md.
"""

import argparse
import importlib.util
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from cases import copy_model, op_case_files, write_cases
from feeds import Request, declare, draw_request, read_requests
from tensors import Declared, Refusal


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def folder_name(text: str) -> str:
    if not text or text.startswith(".") or "/" in text:
        raise argparse.ArgumentTypeError(f"'{text}' cannot be the name of a folder")
    return text


def shared_flags() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    add = parser.add_argument
    values = "DTYPE[SIZES] or DTYPE[SIZES]:LOW:HIGH for random values, a .npy file, or JSON"
    add("--feed", action="append", type=pair, default=[], metavar="NAME=VALUE", help=values)
    add("--lod", action="append", type=pair, default=[], metavar="NAME=OFFSETS", help="as 0,3,5")
    add("--input", type=Path, metavar="FILE", help="requests as JSON lines, in place of --feed")
    add("--count", type=int, default=1, help="how many requests to draw")
    add("--seed", type=int, default=0, help="that of the first request")
    add("--atol", type=float, help="stored in each case")
    add("--rtol", type=float, help="stored in each case")
    add("--no-lod", action="store_true", help="leave the outputs' LoD unchecked")
    add("--out", type=Path, default=Path("build/recorded"), metavar="DIR")
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    kinds, shared = parser.add_subparsers(dest="kind", required=True), [shared_flags()]

    add = kinds.add_parser("op", parents=shared, help="one op of Paddle 2.6").add_argument
    add("name", type=folder_name, metavar="TYPE", help="its feeds are named after its input slots")
    add("--attr", action="append", type=pair, default=[], metavar="NAME=VALUE", help="JSON or text")
    add("--fetch", action="append", default=[], metavar="SLOT", help="default: the main outputs")

    add = kinds.add_parser("expr", parents=shared, help="a Python expression").add_argument
    add("name", type=folder_name, help="what to file the case under")
    add("expression", help="over the feeds, paddle, F (paddle.nn.functional) and np")

    add = kinds.add_parser("model", parents=shared, help="a saved model").add_argument
    add("model", type=Path, help="its folder, or its program file")
    add("--name", type=folder_name, help="default: that of its folder")

    args = parser.parse_args()
    if args.input and (args.feed or args.lod):
        parser.error("give either --input, or --feed and --lod")
    if args.count < 1 or not 0 <= args.seed <= 2**32 - args.count:
        parser.error("--count must be at least 1, and each seed from 0 to 2**32 - 1")
    return args


def requests_of(args: argparse.Namespace, inputs: Mapping[str, Declared]) -> list[Request]:
    if args.input:
        return read_requests(args.input, inputs)
    seeds = range(args.seed, args.seed + args.count)
    return [draw_request(dict(args.feed), dict(args.lod), inputs, seed) for seed in seeds]


def record(args: argparse.Namespace, staging: Path) -> tuple[Path, Path]:
    """Fills `staging`, and gives the places that its program and its cases are meant for."""
    # These import Paddle, which --help and the checks of the flags do without.
    from paddle_build import expression, save_program, saves_json, single_op
    from paddle_run import SavedProgram, find_program

    if args.kind == "model":
        source = find_program(args.model)
        folder = copy_model(source, args.out, args.name or source.resolve().parent.name, staging)
        program, cases = folder / source.name, folder / "cases.jsonl"
        saved = SavedProgram(source)
        requests = requests_of(args, saved.inputs)
    else:
        program, cases = op_case_files(args.out, args.name, saves_json())
        requests = requests_of(args, {})
        if args.kind == "op":
            body = single_op(args.name, dict(args.attr), args.fetch)
        else:
            body = expression(args.expression)
        save_program(staging / program.name, declare(requests), body)
        # Paddle runs the saved file, so that it and Lode are given the very same program.
        saved = SavedProgram(staging / program.name)
    tolerances = {key: vars(args)[key] for key in ("atol", "rtol") if vars(args)[key] is not None}
    write_cases(staging / cases.name, requests, saved.run, tolerances, check_lod=not args.no_lod)
    return program, cases


def main() -> None:
    args = parse_arguments()
    if importlib.util.find_spec("paddle") is None:
        sys.exit(
            f"error: {sys.executable} has no Paddle; see docs/contributing/comparing-with-paddle.md"
        )
    # Paddle can fail or crash at any point, and half a case would then fail the tests.
    with tempfile.TemporaryDirectory() as staging:
        try:
            program, cases = record(args, Path(staging))
        except Refusal as reason:
            sys.exit(f"error: {reason}")
        cases.parent.mkdir(parents=True, exist_ok=True)
        for path in Path(staging).iterdir():
            shutil.move(path, cases.with_name(path.name))
    print(shlex.join(["lode", "check", str(program), "--input", str(cases)]))


if __name__ == "__main__":
    main()
