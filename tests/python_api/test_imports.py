import ast
import graphlib
import inspect
from pathlib import Path

import pytest

import lode


def test_running_a_model_imports_nothing_that_builds(python):
    loaded = python("import sys, lode.inference; print(*sys.modules)").stdout.split()
    assert "lode._core" in loaded
    assert not {"lode.static", "lode.nn", "lode.tensor", "lode._program"} & set(loaded)


@pytest.mark.parametrize("first", [*lode._MODULES, "nn.functional", "static.nn", "_building"])
def test_every_name_is_there_whichever_module_comes_first(python, first):
    python(f"import lode.{first}; from lode import *; assert concat and nn.Linear and static.data")


def test_no_modules_import_each_other_in_a_circle():
    package = Path(lode.__file__).parent
    files = [file for depth in range(4) for file in package.glob("*/" * depth + "*.py")]
    names = {".".join(f.relative_to(package.parent).with_suffix("").parts): f for f in files}
    sources = {name.removesuffix(".__init__"): file for name, file in names.items()}
    imports = {name: set() for name in sources}
    for name, file in sources.items():
        tree = ast.parse(file.read_text())
        tree.body = [node for node in tree.body if not isinstance(node, ast.If)]  # TYPE_CHECKING.
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module in sources:
                for alias in node.names:
                    inner = f"{node.module}.{alias.name}"
                    if inner != "lode._core":
                        imports[name].add(inner if inner in sources else node.module)
    assert "lode._variable" in imports["lode._ops"]
    graphlib.TopologicalSorter(imports).prepare()


def test_editors_see_the_methods_of_a_variable():
    method = inspect.getattr_static(lode.static.Variable, "matmul")
    assert list(inspect.signature(method).parameters)[1:3] == ["y", "transpose_x"]
    assert {"reshape", "sum", "astype", "__radd__"} <= set(dir(lode.static.Variable))
