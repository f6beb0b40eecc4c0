import pickle

import numpy as np
import pytest

import lode

DTYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
]


@pytest.mark.parametrize("place", [lode.CPUPlace, lode.CUDAPinnedPlace, lode.CUDAPlace])
@pytest.mark.parametrize("dtype", DTYPES)
def test_set_keeps_every_bit_of_any_strides(place, dtype):
    noise = np.random.default_rng(0).integers(
        0, 2 if dtype == "bool" else 256, 48 * np.dtype(dtype).itemsize, "uint8"
    )
    whole = noise.view(dtype).reshape(6, 8)
    swapped = whole.astype(whole.dtype.newbyteorder(">"))
    for array in (
        whole,
        whole.T,
        whole[::-2, 1::3],
        whole[0, 0],
        whole[:0],
        np.broadcast_to(whole[0], (2, 8)),
        swapped,
    ):
        tensor = lode.LoDTensor()
        tensor.set(array, place())
        got = np.array(tensor)
        assert (tensor.place, tensor.dtype, tensor.shape()) == (place(), dtype, list(array.shape))
        assert got.tobytes() == array.astype(dtype).tobytes()


def test_an_unsupported_dtype_is_named():
    with pytest.raises(ValueError, match="no dtype complex64"):
        lode.LoDTensor().set(np.zeros(2, "complex64"))


def test_offsets_and_lengths_agree():
    tensor = lode.create_lod_tensor(np.arange(5), [[1, 2], [2, 1, 2]], lode.CPUPlace())
    assert tensor.lod() == [[0, 1, 3], [0, 2, 3, 5]]
    assert tensor.recursive_sequence_lengths() == [[1, 2], [2, 1, 2]]
    assert tensor.has_valid_recursive_sequence_lengths()
    assert pickle.loads(pickle.dumps(tensor)).lod() == tensor.lod()
    column = lode.create_lod_tensor([[3, 1], [], [4]], [[2, 0, 1]])
    assert (column.tolist(), column.lod()) == ([[3], [1], [4]], [[0, 2, 2, 3]])


@pytest.mark.parametrize(
    "offsets", [[[0, 9]], [[1, 3]], [[0, 2, 1, 3]], [[]], [0, 3], [[0, 1.5, 3]], [[0, 3], [0, 3]]]
)
def test_bad_offsets_change_nothing(offsets):
    tensor = lode.create_lod_tensor(np.arange(3), [[1, 2]])
    with pytest.raises(ValueError):
        tensor.set_lod(offsets)
    assert tensor.lod() == [[0, 1, 3]]


def test_offsets_may_come_before_the_values():
    tensor = lode.LoDTensor()
    tensor.set_recursive_sequence_lengths([[1, 2]])
    assert not tensor.has_valid_recursive_sequence_lengths()
    with pytest.raises(ValueError, match="4 rows"):
        tensor.set(np.arange(4))
    tensor.set(np.arange(3))
    assert tensor.lod() == [[0, 1, 3]]
    tensor.set(np.arange(4))
    assert tensor.lod() == []


def test_numpy_copies_and_dlpack_shares():
    tensor = lode.empty([3], "int32", pin_memory=True)
    view = np.from_dlpack(tensor)
    view[:] = [1, 2, 3]
    tensor.numpy()[:] = 0
    assert tensor.tolist() == [1, 2, 3]
    del tensor
    assert lode.from_dlpack(view[::2]).tolist() == [1, 3]
    assert lode.empty([1], device="gpu:1").__dlpack_device__() == (2, 1)


def test_pin_memory_gives_host_memory_whichever_device_is_named():
    on_gpu = lode.empty([2, 3], "float16", device=lode.CUDAPlace(1))
    assert (on_gpu.new_empty([4]).place, on_gpu.new_empty([4]).dtype) == (
        lode.CUDAPlace(1),
        "float16",
    )
    for pinned in (
        lode.empty([2], device="cpu", pin_memory=True),
        lode.empty([2], device="gpu", pin_memory=True),
        on_gpu.new_empty([2], pin_memory=True).new_empty([2], pin_memory=True),
        on_gpu.pin_memory(),
    ):
        assert pinned.is_pinned() and pinned.place == lode.CUDAPinnedPlace()
    assert not on_gpu.is_pinned()
    with pytest.raises(RuntimeError, match="no gpu:7; this machine has 2"):
        lode.CUDAPlace(7)


def test_with_no_gpu_places_raise_and_pinning_falls_back_with_one_warning(python):
    done = python("""
import lode
for place in lode.CUDAPlace, lode.CUDAPinnedPlace:
    try:
        place()
    except RuntimeError as error:
        print(error)
print(lode.empty([2], pin_memory=True).is_pinned(), lode.empty([3]).pin_memory().is_pinned())
""")
    assert done.stdout.count("cannot use the place") == 2
    assert done.stdout.endswith("False False\n")
    assert done.stderr.count("warning") == 1


def test_eager_execution_is_refused_clearly():
    tensor = lode.to_tensor([1.0])
    for attempt in (lambda: tensor + 1, lambda: lode.add(tensor, tensor), lambda: lode.ones([2])):
        with pytest.raises(RuntimeError, match="no eager execution"):
            attempt()
    with pytest.raises(RuntimeError, match="no eager execution"):
        lode.nn.Linear(2, 3)


def test_empty_is_a_variable_in_static_mode(graph):
    lode.enable_static()
    try:
        assert isinstance(lode.empty([2], pin_memory=True), lode.static.Variable)
    finally:
        lode.disable_static()
