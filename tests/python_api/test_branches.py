"""Many branches side by side."""

import pytest

import lode
from lode import static

pytestmark = pytest.mark.usefixtures("graph")


def test_a_wide_switch_runs_differentiates_and_saves(run, tmp_path):
    k, x = static.data("k", [1], "int64"), static.data("x", [1])
    x.stop_gradient = False
    y = static.nn.switch_case(k, {2 * j: lambda j=j: x * x * j for j in range(100)})
    static.save_inference_model(tmp_path / "m", [k, x], [y], static.Executor())
    model, (gradient,) = lode.load(tmp_path / "m"), static.gradients([y], [x])
    for index, j in ((0, 0), (74, 37), (198, 99), (5, 99)):
        assert run(y, gradient, k=[index], x=[3]) == [9 * j, 6 * j]
        assert model([index], [3]) == 9 * j


def test_only_the_first_case_that_holds_runs_even_if_it_changes_the_conditions(run):
    x, flag = static.data("x", [1]), lode.full([1], False, "bool")

    def first():
        lode.assign([True], flag)
        return x + 100

    pairs = [(x > 5, first), (flag, lambda: x + 200), (x > 1, lambda: x + 300)]
    y = static.nn.case(pairs, lambda: x)
    assert [run(y, x=[value]).item() for value in (6, 2, 0)] == [106, 302, 0]


def test_two_branches_cannot_have_one_number():
    k = static.data("k", [1], "int64")
    with pytest.raises(ValueError, match="must differ"):
        static.nn.switch_case(k, [(1, lambda: k), (1, lambda: k + 1)])
