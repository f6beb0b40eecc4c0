"""No number changes a dtype, wraps or loses digits without a word."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lode
from lode import static
from lode.nn.initializer import Assign, Constant

pytestmark = pytest.mark.usefixtures("graph")

BIG = 2**60 + 1
IDS = np.array([-3, 2**24 + 1, BIG])
KEEPING = {
    "clip": (lambda i: lode.clip(i, 0.5, np.inf), [0, 2**24 + 1, BIG]),
    "clip_by_variable": (lambda i: lode.clip(i, lode.ones([1])), [1, 2**24 + 1, BIG]),
    "masked_fill": (lambda i: i.masked_fill(i < 0, -1.7), [-1, 2**24 + 1, BIG]),
    "where": (lambda i: lode.where(i > 0, i, 0.0), [0, 2**24 + 1, BIG]),
    "where_of_numbers": (lambda i: lode.where(i > 0, np.int64(BIG), 0), [0, BIG, BIG]),
    "maximum": (lambda i: lode.maximum(i, 2.0), [2, 2**24 + 1, BIG]),
    "pow": (lambda i: lode.pow(i[:2], 2.0), [9, (2**24 + 1) ** 2]),
    "equal": (lambda i: i == float(2**24), [False] * 3),
    "greater": (lambda i: i > 2**24 + 0.5, [False, True, True]),
    "full_like": (lambda i: lode.full_like(i, BIG), [BIG] * 3),
    "increment": (lambda i: lode.increment(i[:1], BIG), [BIG - 3]),
    "negative": (lambda i: -i, -IDS),
    "state": (lambda i: static.create_global_var([1], BIG, "int64"), [BIG]),
    "float64_like": (lambda i: lode.full_like(i, 0.1, "float64"), [0.1] * 3),
    "float64_items": (
        lambda i: static.setitem(i.astype("float64"), slice(None), [0.1, 0.2, 0.3]),
        [0.1, 0.2, 0.3],
    ),
    "float64_assign": (lambda i: lode.assign([0.1], lode.zeros([1], "float64")), [0.1]),
    "wide_attribute": (lambda i: static.nn.sequence_erase(ragged(i), [BIG]), [[-3], [2**24 + 1]]),
}


def ragged(ids):
    return static.nn.lod_reset(ids.reshape([3, 1]), target_lod=[0, 3])


@pytest.mark.parametrize(("make", "expected"), KEEPING.values(), ids=KEEPING)
def test_digits_and_dtypes_are_kept(run, make, expected):
    assert_array_equal(run(make(static.data("i", [3], "int64")), i=IDS), expected, strict=True)


def test_arithmetic_with_a_float_gives_float32_as_in_paddle():
    ids = static.data("i", [3], "int64")
    assert {each.dtype for each in (ids * 1.0, ids**0.5, 2.0**ids, ids / 2)} == {"float32"}


def test_randint_keeps_to_a_range_that_float32_would_round(run):
    lode.seed(1)
    draws = run(lode.randint(-(2**31), 2**31 - 1, [99], "int32"))
    assert draws.min() < -(2**30) and draws.max() > 2**30 and draws.dtype == "int32"


@pytest.mark.parametrize(
    "make",
    [
        lambda i: i + 2**31,
        lambda i: (i > 0) * 2,
        lambda i: lode.where(i > 0, i, 0.5),
        lambda i: i.masked_fill(i > 0, -np.inf),
        lambda i: lode.full([1], 256, "uint8"),
        lambda i: lode.full_like(i, 2**40),
        lambda i: static.setitem(i, 0, np.array([2**40])),
        lambda i: static.create_parameter([1], "int32", attr=Constant(2**31)),
        lambda i: static.create_parameter([1], "int32", default_initializer=Assign([2**31])),
        lambda i: static.create_global_var([1], 0, "int32").set_value(np.array([2**31])),
        lambda i: static.create_global_var([1], 0, "int32").set_value([0.5]),
    ],
)
def test_a_number_that_does_not_fit_is_refused(make):
    with pytest.raises(ValueError, match="cannot hold"):
        make(static.data("i", [3], "int32"))


@pytest.mark.parametrize(
    ("dtype", "lod_level", "feed"),
    [
        ("int32", 0, [np.array([2**32 + 5])]),
        ("int32", 1, [np.array([1]), np.array([2, 2**31])]),
        ("uint8", 0, [np.array([-1], "int8")]),
        ("int64", 0, [[2**63]]),
        ("bool", 0, [[2]]),
        ("float32", 0, [np.array([1e300])]),
    ],
)
def test_a_feed_that_does_not_fit_is_refused(run, dtype, lod_level, feed):
    x = static.data("x", [-1, 1], dtype, lod_level)
    with pytest.raises(ValueError, match=f"feed 'x'.*{dtype} cannot hold"):
        run(x, x=feed)


def test_slices_reach_the_end_of_a_very_long_axis():
    n, far = 2**32 + 7, 2**31 - 1
    x = static.data("x", [n], "uint8")
    for item in np.s_[-3:, 5:, 1::2, ::-1, 2**31 + 5 :, : 2**32, 3 : sys.maxsize, -(10**30) :]:
        assert x[item].shape == (len(range(n)[item]),), item
    for item in np.s_[:far, far::-1, :-far:-1, far - 1 :]:
        assert x[item].shape == (len(range(n)[item]),), item
    assert x.reshape([1, n]).shape == (1, n)


def test_a_slice_takes_the_direction_of_a_step_that_is_fed(run):
    out = static.data("x", [3])[:: static.data("step", [1], "int32")]
    assert run(out, x=[1, 2, 3], step=[-1]).tolist() == [3, 2, 1]
    assert run(out, x=[1, 2, 3], step=[2]).tolist() == [1, 3]


def test_dlpack_copies_when_asked_and_only_then():
    tensor = lode.from_dlpack(np.array([1, 2]))
    np.from_dlpack(tensor, copy=True)[0] = 7
    np.from_dlpack(tensor, copy=False)[1] = 8
    assert tensor.tolist() == [1, 8]
    stored = static.global_scope().var("w").get_tensor()
    stored.set(tensor)
    for unshared in (stored, tensor.cuda()):
        assert np.from_dlpack(unshared, device="cpu").tolist() == [1, 8]
        with pytest.raises(BufferError):
            np.from_dlpack(unshared, device="cpu", copy=False)


def test_atan2_broadcasts(run):
    y, x = np.array([[1], [-2]], np.float32), np.array([3, -1, 0], np.float32)
    angles = lode.atan2(static.data("y", [-1, 1], "float32"), static.data("x", [3], "float32"))
    np.testing.assert_allclose(run(angles, y=y, x=x), np.arctan2(y, x), rtol=1e-6)
