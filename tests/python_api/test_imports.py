import pytest

import lode


def test_running_a_model_imports_nothing_that_builds(python):
    loaded = python("import sys, lode.inference; print(*sys.modules)").stdout.split()
    assert "lode._core" in loaded
    assert not {"lode.static", "lode.nn", "lode.tensor", "lode._program"} & set(loaded)


@pytest.mark.parametrize("first", [*lode._MODULES, "nn.functional", "static.nn", "_building"])
def test_every_name_is_there_whichever_module_comes_first(python, first):
    python(f"import lode.{first}; from lode import *; assert concat and nn.Linear and static.data")
