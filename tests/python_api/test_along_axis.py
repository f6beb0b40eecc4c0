"""take_along_axis and put_along_axis, against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lode
from lode import static

pytestmark = pytest.mark.usefixtures("graph")

VALUES = np.arange(24, dtype="float32").reshape(2, 3, 4)


def declared(name, array, known):
    return static.data(name, array.shape if known else [-1] * array.ndim, array.dtype)


@pytest.mark.parametrize("indices_known", [True, False])
@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("shape", [(2, 1, 1), (1, 2, 4), (1, 1, 1), (2, 2, 4)])
def test_indices_and_values_broadcast(run, shape, known, indices_known):
    indices = np.arange(np.prod(shape)).reshape(shape) % 3
    x, i = declared("x", VALUES, known), declared("i", indices, indices_known)
    row = np.array([-1, -2, -3, -4], "float32")
    made = x.take_along_axis(i, -2), x.put_along_axis(i, lode.assign(row), 1)
    taken, put, filled = run(*made, x.put_along_axis(i, 0.5, 1), x=VALUES, i=indices)
    assert_array_equal(taken, np.take_along_axis(VALUES, indices, 1), strict=True)
    for got, values in ((put, row), (filled, 0.5)):
        expected = VALUES.copy()
        np.put_along_axis(expected, indices, values, 1)
        assert_array_equal(got, expected)


@pytest.mark.parametrize(("known", "indices_known"), [(True, True), (True, False), (False, True)])
def test_the_array_broadcasts_too_and_sums_its_gradient(run, known, indices_known):
    row, indices = np.array([[5, 6, 7]], "float32"), np.array([[2], [0], [2]])
    x = declared("x", row, known)
    x.stop_gradient = False
    taken = lode.take_along_axis(x, declared("i", indices, indices_known), 1)
    got, gradient = run(taken, *static.gradients([taken], [x]), x=row, i=indices)
    assert (got.tolist(), gradient.tolist()) == ([[7], [5], [7]], [[1, 0, 2]])


def test_without_broadcast_only_a_part_is_reached(run):
    x, i = lode.assign(VALUES[0]), lode.assign([[2, 1]])
    with pytest.raises(ValueError, match="broadcast=False"):
        lode.take_along_axis(x, i, 0)
    put = lode.put_along_axis(x, i, x + 100, 0, broadcast=False)
    taken, put = run(lode.take_along_axis(x, i, 0, broadcast=False), put)
    assert taken.tolist() == [[8, 5]]
    assert put.tolist() == [[0, 1, 2, 3], [4, 101, 6, 7], [100, 9, 10, 11]]


@pytest.mark.parametrize(("reduce", "expected"), [("add", 7), ("mul", 12), ("amin", 3)])
def test_a_reduction_can_leave_out_what_was_there(run, reduce, expected):
    x, i, values = lode.assign([2.0, 2.0]), lode.assign([0, 0]), lode.assign([3.0, 4.0])
    put = lode.put_along_axis(x, i, values, 0, reduce, include_self=False)
    assert run(put).tolist() == [expected, 2]
