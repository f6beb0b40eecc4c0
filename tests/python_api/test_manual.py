"""The manual's examples work as they stand. docs/contributing/testing.md explains the labels."""

import doctest
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

import lode

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(lode.__file__).parents[2] / "bin"
MAKEFILE = (ROOT / "Makefile").read_text()
BLOCK = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.M)
# Where a block with this label must stand.
QUOTED = {
    "cpp": ["examples/**/*.cc", "ops/**/*.h", "ops/**/*.cc", "tests/**/*.cc"],
    "cmake": ["tests/packages/CMakeLists.txt", "examples/op_library/CMakeLists.txt"],
    "textproto": ["ops/**/*.textproto"],
}
# Other tests run these scripts with their arguments, so a block that quotes one is not run again.
SCRIPTS = ["examples/op_library/*.py"]
# The pages that the README lists.
MANUAL = [ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]

each_page = pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL],
    ids=lambda page: str(page.relative_to(ROOT)),
)


def blocks(page):
    return BLOCK.findall(page.read_text())


def prose(page):
    return BLOCK.sub("", page.read_text())


def squeezed(text):
    return "".join(text.split())


@cache
def sources(pattern):
    return [squeezed(path.read_text()) for path in ROOT.glob(pattern)]


def is_quoted_from(patterns, text):
    return any(squeezed(text) in source for pattern in patterns for source in sources(pattern))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """What the recipe of `make demo` leaves, without the build that comes before it."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "build").mkdir()
    (folder / "build/bin").symlink_to(BIN)
    recipe = re.search(r"^demo:.*\n((?:\t.*\n)+)", MAKEFILE, re.M)[1].replace("\t@", "\t")
    recipe = recipe.replace("$(DEMO)", "build/demo").replace("$(BUILD)", "build")
    subprocess.run(["sh", "-ec", recipe], cwd=folder, check=True)
    return folder


@pytest.fixture
def after_demo(demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")


def shell_step(script):
    return f"subprocess.run(['bash', '-eo', 'pipefail', '-c', {script!r}], check=True)"


def transcript(text):
    """The commands of a console block, and what they print. A command may go on after a \\."""
    command = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.M)
    return "".join(command.findall(text)), command.sub("", text)


@each_page
def test_examples_run(page, after_demo, python):
    """In one process, so that a Python block may go on from the one before."""
    steps, expected = [], []
    for label, text in blocks(page):
        if label == "python" and not is_quoted_from(SCRIPTS, text):
            steps.append(text)
        elif label == "sh":
            steps.append(shell_step(text))
        elif label == "console":
            commands, printed = transcript(text)
            steps += ["print(end='\\0', flush=True)", shell_step(commands), "print(end='\\0')"]
            expected.append(printed)
    results = python("\n".join(["import subprocess", *steps])).stdout.split("\0")[1::2]
    for wanted, got in zip(expected, results, strict=True):
        assert doctest.OutputChecker().check_output(wanted, got, doctest.ELLIPSIS), got


@pytest.mark.usefixtures("after_demo")
def test_the_cpp_examples_run(tmp_path):
    subprocess.run([BIN / "manual"], cwd=tmp_path, check=True)


@each_page
def test_compiled_examples_are_quoted_exactly(page):
    for label, text in blocks(page):
        if label in QUOTED:
            found = is_quoted_from(QUOTED[label], text)
            assert found, f"None of {QUOTED[label]} holds this:\n{text}"


@cache
def flags_of(command):
    usage = subprocess.check_output([BIN / "lode", command, "--help"], text=True)
    assert f"lode {command} " in usage, f"there is no `lode {command}`"
    return set(re.findall(r"--[\w-]+", usage))


@each_page
def test_commands_flags_and_targets_exist(page):
    inline = re.findall(r"`([^`]+)`", prose(page))
    for text in [*inline, *(text for label, text in blocks(page) if "python" not in label)]:
        for command, rest in re.findall(r"(?<![\w.])(?<!import )lode ([a-z]+)([^|#\n]*)", text):
            assert set(re.findall(r"(?<= )--[\w-]+", rest)) <= flags_of(command), text
        for target in re.findall(r"^(?:\$ )?make ([a-z][\w-]*)", text, re.M):
            assert re.search(rf"^{target}:", MAKEFILE, re.M), f"there is no `make {target}`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), f"there is no {name}"
        assert not anchor or anchor in anchors(target), f"{target.name} has no #{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?\.md)\)", (ROOT / "README.md").read_text(), re.M)
    assert sorted(listed) == sorted(str(page.relative_to(ROOT)) for page in MANUAL)
