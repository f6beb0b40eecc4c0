"""Lode and another library on one GPU. The test plays that library, on the emulated runtime."""

import ctypes
import os

import numpy as np
import pytest

import lode

cuda = ctypes.CDLL(os.environ["LODE_CUDA_PLUGIN"])
LEGACY_STREAM = ctypes.c_void_p()


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
    ]


def contents(capsule):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return DLTensor.from_address(
        get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    )


def queue_fill(capsule, byte, count, stream):
    array = contents(capsule)
    assert cuda.cudaSetDevice(array.device[1]) == 0
    size = ctypes.c_size_t(count)
    assert cuda.cudaMemsetAsync(ctypes.c_void_p(array.data), byte, size, stream) == 0


def gpu_zeros(shape, gpu=0):
    return lode.from_dlpack(np.zeros(shape, "uint8")).cuda(gpu)


class LateArray:
    """Six sevens on gpu:1, which are written only when the consumer's stream runs."""

    def __init__(self, strides=(3, 1)):
        self.storage, self.strides = gpu_zeros((2, 3), 1), strides

    def __array__(self):
        raise TypeError("the array is on a GPU")

    def __dlpack_device__(self):
        return 2, 1

    def __dlpack__(self, *, stream):
        assert stream == 1
        capsule = self.storage.__dlpack__(stream=-1)
        contents(capsule).strides[0], contents(capsule).strides[1] = self.strides
        queue_fill(capsule, 7, 6, LEGACY_STREAM)
        return capsule


def test_an_import_follows_the_producers_work_and_is_a_copy_on_the_same_gpu():
    source = LateArray()
    tensor = lode.from_dlpack(source)
    queue_fill(source.storage.__dlpack__(), 9, 6, LEGACY_STREAM)
    assert (tensor.place, tensor.tolist()) == (lode.CUDAPlace(1), [[7] * 3] * 2)
    assert source.storage.tolist() == [[9] * 3] * 2
    assert lode.from_dlpack(gpu_zeros((0, 3))).shape == [0, 3]


def test_a_gpu_array_is_a_feed(run):
    out = lode.static.data("x", [2, 3], "uint8").astype("float32") + 1
    assert run(out, place="gpu:1", x=LateArray()).tolist() == [[8] * 3] * 2


def test_an_import_refuses_other_strides():
    with pytest.raises(BufferError, match="contiguous"):
        lode.from_dlpack(LateArray(strides=(1, 2)))


def test_lode_gets_an_exported_block_back_only_after_the_consumers_work():
    tensor, stream = gpu_zeros(4), ctypes.c_void_p()
    assert cuda.cudaSetDevice(0) == cuda.cudaStreamCreateWithFlags(ctypes.byref(stream), 1) == 0
    for byte in range(1, 20):  # The emulator may run another stream's work early by chance.
        capsule = tensor.__dlpack__(stream=stream.value)
        queue_fill(capsule, byte, 4, stream)
        del capsule
        assert tensor.tolist() == [byte] * 4
    assert cuda.cudaStreamDestroy(stream) == 0


@pytest.mark.parametrize("stream", [0, -2, "default"])
def test_an_export_refuses_what_is_no_stream(stream):
    with pytest.raises(ValueError, match="stream is"):
        gpu_zeros(1).__dlpack__(stream=stream)
