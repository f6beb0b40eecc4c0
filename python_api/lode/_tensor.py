"""Tensors, which hold values. Ops take graph variables, not these."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from lode import _core
from lode._arguments import explains_types
from lode._dtypes import dtype_name
from lode._places import Place, PlaceLike, place_named, spelling_of

NO_EAGER = (
    "Lode has no eager execution. Call lode.enable_static(), build on variables from "
    "lode.static.data, and run the program with lode.static.Executor"
)

Levels = Sequence[Sequence[int]]
_DLPACK_HOST = (1, 0)
_DLPACK_CUDA = 2
_LEGACY_DEFAULT_STREAM = 1


def _is_gpu_array(data: Any) -> bool:
    return hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] == _DLPACK_CUDA


def _copy_on_gpu(array: Any) -> _core.Tensor:
    return _core.Tensor.from_gpu_array(array.__dlpack__(stream=_LEGACY_DEFAULT_STREAM))


def core_tensor(data: Any) -> _core.Tensor:
    """Copies an array of any strides or byte order. A Tensor's bytes are shared."""
    if isinstance(data, Tensor):
        return data._value
    if not isinstance(data, np.ndarray) and _is_gpu_array(data):
        return _copy_on_gpu(data)
    array = np.asarray(data, order="C")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    try:
        return _core.Tensor.from_array(array)
    except TypeError:
        dtype_name(array.dtype)
        raise


def core_lod(levels: Levels, lengths: bool = False) -> _core.LoD:
    try:
        return _core.LoD.from_lengths(levels) if lengths else _core.LoD.from_offsets(levels)
    except TypeError:
        raise ValueError(f"a LoD is a list of lists of integers, but got {levels!r:.80}") from None


class Tensor:
    """A dense array with an optional LoD, on any place."""

    def __init__(self) -> None:
        self._value = _core.Tensor()
        self._is_set = False
        self._early_lod: _core.LoD | None = None  # Given before the values were.
        self._is_collated = False  # From raw samples, so its integers may be ids and not keys.

    @staticmethod
    def _of(value: _core.Tensor) -> "Tensor":
        tensor = Tensor()
        tensor._value, tensor._is_set = value, True
        return tensor

    def set(self, array: Any, place: PlaceLike = None) -> None:
        """Copies the values. The LoD stays if it fits them."""
        copied = array._value.copy() if isinstance(array, Tensor) else core_tensor(array)
        value = copied.to(spelling_of(place))
        lod = self._lod()
        if self._early_lod or (lod and value.shape[:1] == lod.offsets[-1][-1:]):
            value = value.with_lod(lod)
        self._value, self._is_set, self._early_lod = value, True, None

    def lod(self) -> list[list[int]]:
        return self._lod().offsets

    def set_lod(self, lod: Levels) -> None:
        self._set_lod(core_lod(lod))

    def recursive_sequence_lengths(self) -> list[list[int]]:
        return self._lod().lengths

    def set_recursive_sequence_lengths(self, recursive_sequence_lengths: Levels) -> None:
        self._set_lod(core_lod(recursive_sequence_lengths, lengths=True))

    def has_valid_recursive_sequence_lengths(self) -> bool:
        """Misfits are refused, so only offsets that await their values can be wrong."""
        return not self._early_lod or self._early_lod.offsets[-1][-1] == 0

    def _lod(self) -> _core.LoD:
        return self._early_lod or self._value.lod

    def _set_lod(self, lod: _core.LoD) -> None:
        if self._is_set:
            self._value = self._value.with_lod(lod)
        else:
            self._early_lod = lod

    @property
    def shape(self) -> "Sizes":
        return Sizes(self._value.shape)

    def _get_dims(self) -> list[int]:
        """Paddle's trainers call this."""
        return self._value.shape

    @property
    def dtype(self) -> str:
        return self._value.dtype

    @property
    def place(self) -> Place:
        return place_named(self._value.place)

    def numpy(self) -> NDArray[Any]:
        """A copy. bfloat16 comes as its bits, in uint16."""
        return self._value.numpy()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def cpu(self) -> "Tensor":
        return Tensor._of(self._value.to("cpu").take())

    def cuda(self, device_id: int | None = None) -> "Tensor":
        return Tensor._of(self._value.to("gpu" if device_id is None else f"gpu:{device_id}").take())

    def pin_memory(self) -> "Tensor":
        """The same values and LoD in pinned memory or, after a warning, in ordinary memory."""
        if self.is_pinned():
            return self
        pinned = Tensor._of(self._value.pinned())
        pinned._is_collated = self._is_collated
        return pinned

    def is_pinned(self) -> bool:
        return self._value.place == "pinned"

    @explains_types
    def new_empty(
        self,
        size: Sequence[int],
        *,
        dtype: Any = None,
        device: PlaceLike = None,
        pin_memory: bool = False,
    ) -> "Tensor":
        """Uninitialised, and of this tensor's dtype and place unless others are given."""
        place = spelling_of(device, self._value.place)
        return Tensor._of(
            _core.Tensor.empty(size, dtype_name(dtype, self.dtype), place, pin_memory)
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("this makes a copy; use numpy.from_dlpack to share the memory")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def __dlpack__(self, *, copy: bool | None = None, dl_device: Any = None, **options: Any) -> Any:
        """Shares the memory unless `copy` is true, so this is how to fill a tensor in place.

        A tensor's values are always complete, so the consumer's `stream` has nothing to wait for.
        """
        value, stream = self._value, options.get("stream")
        if stream is not None and not (isinstance(stream, int) and (stream > 0 or stream == -1)):
            raise ValueError(f"stream is {stream!r}, but must be None, -1, 1, 2 or a CUDA stream")
        if dl_device == _DLPACK_HOST and self.place.is_gpu_place():
            if copy is False:
                raise BufferError(f"the tensor is on {self.place}, so the CPU needs a copy of it")
            value = value.to("cpu")
        elif copy:
            value = value.copy()
        return value.exporter().__dlpack__(dl_device=dl_device, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, index = self._value.place.partition(":")
        return (_DLPACK_CUDA, int(index)) if kind == "gpu" else _DLPACK_HOST

    def __reduce__(self) -> tuple[Any, ...]:
        return create_lod_tensor, (self.numpy(), self.recursive_sequence_lengths())

    def __repr__(self) -> str:
        lod = f", lod={self.lod()}" if self.lod() else ""
        return f"Tensor({self.dtype} {self.shape} on {self.place}{lod},\n{self.numpy()})"

    def _refuse(self, *_: Any) -> NoReturn:
        raise RuntimeError(NO_EAGER)

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __rtruediv__ = __matmul__ = __pow__ = __neg__ = __getitem__ = backward = _refuse


class Sizes(list[int]):
    """Paddle's Tensor has `shape` and its LoDTensor `shape()`. This serves for both."""

    def __call__(self) -> list[int]:
        return list(self)


LoDTensor = Tensor


def create_lod_tensor(data: Any, recursive_seq_lens: Levels, place: PlaceLike = None) -> Tensor:
    """`data` is an array, a Tensor, or a list of sequences, each of numbers or of rows."""
    if isinstance(data, list):
        lengths = [len(sequence) for sequence in data]
        if core_lod(recursive_seq_lens, lengths=True).lengths[-1:] != [lengths]:
            raise ValueError(f"the sequences have lengths {lengths}, not {recursive_seq_lens}")
        rows = np.array([row for sequence in data for row in sequence])
        data = rows[:, None] if rows.ndim == 1 else rows
    tensor = Tensor()
    tensor.set(data, place)
    tensor.set_recursive_sequence_lengths(recursive_seq_lens)
    return tensor


def from_dlpack(source: Any) -> Tensor:
    """A copy of any array that has `__dlpack__`, on the host or on the GPU where that is."""
    on_gpu = _is_gpu_array(source)
    return Tensor._of(_copy_on_gpu(source) if on_gpu else core_tensor(np.from_dlpack(source)))
