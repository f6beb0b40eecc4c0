"""Adds what has become public to the lists beside this file. It never takes an entry away.

Run it after `make test` has built everything. docs/compatibility.md says what the lists promise.
"""

import dis
import inspect
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from enum import Enum
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import lode

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(lode.__file__).parents[2]

# Public functions give these, but they have no public name of their own.
UNNAMED_CLASSES = {
    "lode._program": ["Block", "Operator"],
    "lode.static._scope": ["ScopeVariable"],
    "lode.compat._fluid": ["PaddleBuf", "PaddlePredictor"],
}
PLUMBING = {"__getattr__", "__new__", "__post_init__", "__reduce__", "__replace__"}
# Only Lode makes these, so their constructors are not public.
MADE_BY_LODE = {
    "lode.Model",
    "lode.static.Variable",
    "lode.inference.Predictor",
    "lode.inference.Tensor",
}


def signature_entries(name: str, function: Any, is_method: bool = False) -> Iterator[str]:
    """Each keyword-only parameter is an entry of its own, since their order means nothing."""
    parameters = list(inspect.signature(function).parameters.values())[is_method:]
    in_order = []
    for parameter in parameters:
        plain = str(parameter.replace(annotation=parameter.empty))
        if parameter.kind == parameter.KEYWORD_ONLY:
            yield f"{name}(*, {plain})"
        else:
            in_order.append(plain)
    yield f"{name}({', '.join(in_order)})"


def attributes_set_by(function: Any) -> set[str]:
    steps = dis.get_instructions(inspect.unwrap(function))
    return {step.argval for step in steps if step.opname == "STORE_ATTR"}


def member_entries(name: str, cls: type, listed: Collection[type]) -> Iterator[str]:
    """Of its listed bases only the outermost is promised, and that promises its own members."""
    bases = [base for base in cls.__mro__[1:] if base in listed][-1:]
    inherited = {owner for base in bases for owner in base.__mro__}
    yield from (f"{name} extends {base.__name__}" for base in bases)
    for owner in cls.__mro__:
        if owner in inherited or not owner.__module__.startswith("lode"):
            continue
        for key, member in vars(owner).items():
            is_function = inspect.isfunction(member)
            if key == "__init__":
                yield from (f"{name}.{a}" for a in attributes_set_by(member) if a[0] != "_")
            elif key[0] == "_":
                if is_function and key.endswith("__") and key not in PLUMBING:
                    yield f"{name}.{key}"
            elif is_function:
                yield from signature_entries(f"{name}.{key}", getattr(cls, key), is_method=True)
            else:
                yield f"{name}.{key}"


def exported(prefix: str, module: ModuleType) -> Iterator[tuple[str, Any]]:
    for key in module.__all__:
        value = getattr(module, key)
        yield f"{prefix}.{key}", value
        if inspect.ismodule(value) and value is not module:
            yield from exported(f"{prefix}.{key}", value)


def python_entries() -> Iterator[str]:
    names = dict(exported("lode", lode))
    names |= exported("paddle.fluid", import_module("lode.compat._fluid"))
    classes = {value for value in names.values() if inspect.isclass(value)}
    first_names: dict[type, str] = {lode.Tensor: "lode.Tensor"}
    for name, value in names.items():
        if inspect.isclass(value) and first_names.setdefault(value, name) != name:
            yield f"{name} is {first_names[value]}"
            continue
        constructs = name not in MADE_BY_LODE and not isinstance(value, type(Enum))
        yield from signature_entries(name, value) if callable(value) and constructs else [name]
        if inspect.isclass(value):
            yield from member_entries(name, value, classes)
    for module, unnamed in UNNAMED_CLASSES.items():
        for name in unnamed:
            yield from member_entries(f"<{name}>", getattr(import_module(module), name), classes)
    yield from (f"lode.static.Variable.{method}" for method in lode.tensor._METHODS)


def public_headers() -> dict[str, Path]:
    """Those that lode.h includes, and those marked "Public API" that they lead to."""
    headers, pending = {}, [ROOT / "include/lode/lode.h"]
    for path in pending:
        for name in re.findall(r'#include "((?!absl/).*)"', path.read_text()):
            found = ROOT / name if (ROOT / name).exists() else BUILD / "generated" / name
            if name not in headers and (path == pending[0] or "// Public API" in found.read_text()):
                headers[name] = found
                pending.append(found)
    return headers


def cpp_declarations() -> Iterator[tuple[str, str]]:
    """The qualified name and the entry of all that is neither private nor `internal`."""
    source = "".join(path.read_text() for path in public_headers().values())
    # ctags would pass over a friend, and over a field that starts as `size_t{2} << 30`.
    source = re.sub(r"LODE_HOST_DEVICE|\bfriend\b|(?<=\w){\d+}", "", source)
    command = "ctags --output-format=json --kinds-c++=+p-n --fields=+aS -o -"
    with tempfile.NamedTemporaryFile("w", suffix=".h") as joined:
        print(source, file=joined, flush=True)
        printed = subprocess.check_output([*command.split(), joined.name], text=True)
    for tag in map(json.loads, printed.splitlines()):
        name = "::".join(filter(None, [tag.get("scope"), tag["name"].replace(" ", "")]))
        if "::internal::" in name or "::__anon" in name or tag.get("access") == "private":
            continue
        # Callers never give a SourceLocation, and new parameters go before it.
        parameters = re.sub(r",?SourceLocation where={}", "", tag.get("signature", ""))
        kind = tag.get("typeref", "").removeprefix("typename:")
        kind = "" if tag["kind"] == "enum" else kind
        yield name, name + parameters.replace(",", ", ") + (kind and f": {kind}")


def cpp_entries() -> Iterator[str]:
    yield from (f'#include "{name}"' for name in public_headers())
    unpromised = tuple(f"{name}::" for name in read("cpp_unpromised"))
    yield from (e for name, e in cpp_declarations() if not f"{name}::".startswith(unpromised))


def cli_entries() -> Iterator[str]:
    def listed(*command: str) -> list[str]:
        """The first word of each row of the tables that come before the examples."""
        text = subprocess.check_output([BUILD / "bin/lode", *command, "--help"], text=True)
        tables = re.findall(
            r"^(?:Positionals|Options|Subcommands):\n((?:.+\n)+)", text, re.I | re.M
        )
        return re.findall(r"^  (?:-\w, ?)?(\S+)", "".join(tables), re.M)

    for word in listed():
        yield f"lode {word}"
        if not word.startswith("-"):
            yield from (f"lode {word} {flag}" for flag in listed(word))


SURFACES = {"python": python_entries, "cpp": cpp_entries, "cli": cli_entries}


def read(name: str) -> set[str]:
    lines = (HERE / f"{name}.txt").read_text().splitlines()
    return {line for line in lines if line and not line.startswith("# ")}


def extends(new: str, old: str) -> bool:
    """Whether `new` is `old` with more parameters at its end, the first of which has a default.

    Both languages then insist that the rest have one.
    """
    return any(
        re.fullmatch(rf"{re.escape(old[:end])}((?<=\()|, )[^,=]+=.+{re.escape(old[end:])}", new)
        for end, character in enumerate(old)
        if character == ")"
    )


def compare(recorded: set[str], current: set[str]) -> tuple[list[str], list[str]]:
    """The entries that are lost, and those that are not recorded yet."""
    added = current - recorded
    lost = [old for old in recorded - current if not any(extends(new, old) for new in added)]
    return sorted(lost), sorted(added)


def main() -> None:
    all_lost = []
    for name, entries in SURFACES.items():
        current = set(entries())
        lost, added = compare(read(name), current)
        (HERE / f"{name}.txt").write_text("".join(f"{e}\n" for e in sorted([*current, *lost])))
        print(f"{name}.txt: {len(added)} added")
        all_lost += lost
    if all_lost:
        sys.exit("\n  ".join(["These were promised, so bring them back:", *all_lost]))


if __name__ == "__main__":
    main()
