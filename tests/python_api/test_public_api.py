"""Nothing public disappears, and nothing becomes public unnoticed."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "public_api"))

import record  # noqa: E402


@pytest.mark.parametrize("surface", record.SURFACES)
def test_the_lists_are_whole(surface):
    lost, added = record.compare(record.read(surface), set(record.SURFACES[surface]()))
    assert not lost, "\n  ".join(["These were promised, so bring them back:", *lost])
    remedy = "Hide these, or promise them with `.venv/bin/python tests/public_api/record.py`:"
    assert not added, "\n  ".join([remedy, *added])


def test_the_unpromised_names_are_still_declared():
    assert record.read("cpp_unpromised") <= dict(record.cpp_declarations()).keys()


@pytest.mark.parametrize(
    "old, new, keeps",
    [
        ("f(x)", "f(x, y=1)", True),
        ("f()", "f(y=(1, 2), z=None)", True),
        ("F(int x) const: Status", "F(int x, const Options & options={}) const: Status", True),
        ("f(x)", "g(x)", False),
        ("f(x)", "f(x, y)", False),
        ("f(x)", "f(x, y, z=1)", False),
        ("f(x)", "f(xy=1)", False),
        ("f(x=1)", "f(x=2)", False),
        ("f(x, z=1)", "f(x, y=1, z=1)", False),
        ("F(int x): int", "F(int x, int y=0): void", False),
    ],
)
def test_only_parameters_with_defaults_may_be_added(old, new, keeps):
    assert record.compare({old}, {new}) == ([] if keeps else [old], [new])
