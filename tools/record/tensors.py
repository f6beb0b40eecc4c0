"""Tensors, and their spellings in the JSON that `lode check` reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A larger tensor goes into a .npy file, which keeps the lines of cases readable.
MOST_INLINE_ELEMENTS = 4096


class Refusal(Exception):
    """Nothing can be recorded, for a reason that the message gives in full."""


@dataclass(frozen=True)
class Tensor:
    array: NDArray[Any]
    lod: list[list[int]] = field(default_factory=list)  # Offsets, outermost level first.

    def __post_init__(self) -> None:
        """Paddle trusts offsets, and can hang on those that do not fit."""
        ends = [len(level) - 1 for level in self.lod[1:]] + list(self.array.shape[:1] or [-1])
        for level, end in zip(self.lod, ends, strict=False):
            if level[:1] != [0] or level[-1] != end or level != sorted(level):
                raise Refusal(f"the offsets {level} must rise from 0 to {end}")


@dataclass(frozen=True)
class Declared:
    """What a program says of an input. A size of -1 is left open."""

    dtype: str
    shape: Sequence[int]
    lod_level: int = 0


def converted(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    result = array.astype(dtype)
    if result.dtype.kind != "f" and not np.array_equal(result, array):
        raise Refusal(f"{dtype} cannot hold these values")
    return result


def from_values(values: Any, dtype: str | None) -> NDArray[Any]:
    array = np.array(values)
    if array.dtype.kind == "U":  # "NaN", "Infinity" or "-Infinity" is among them.
        array = array.astype(float)
    return converted(array, dtype or ("float32" if array.dtype.kind == "f" else array.dtype.name))


def from_lists(values: Any, declared: Declared) -> Tensor:
    lod = []
    for _ in range(declared.lod_level):
        lod.append([0, *np.cumsum([len(sequence) for sequence in values]).tolist()])
        values = [item for sequence in values for item in sequence]
    array = from_values(values, declared.dtype)
    lacks_last_size = array.ndim == len(declared.shape) - 1 and declared.shape[-1] == 1
    return Tensor(array[..., None] if lacks_last_size else array, lod)


def from_json(value: Any, folder: Path, declared: Declared | None) -> Tensor:
    """Where nothing names a dtype, the values make it float32, int64 or bool."""
    if not isinstance(value, dict):
        return from_lists(value, declared) if declared else Tensor(from_values(value, None))
    dtype = value.get("dtype", declared.dtype if declared else None)
    if "file" in value:
        array = np.load(folder / value["file"])
        array = converted(array, dtype or array.dtype.name)
    else:
        array = from_values(value["data"], dtype).reshape(value["shape"])
    return Tensor(array, value.get("lod", []))


def spelt(number: Any) -> Any:
    if not isinstance(number, np.floating):
        return number.item()
    if math.isnan(number):
        return "NaN"
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    # NumPy prints the fewest digits that read back as the same value of this dtype.
    return float(str(number))


def to_json(tensor: Tensor, file: Path) -> dict[str, Any]:
    """Writes `file` if the tensor is large."""
    array = tensor.array
    # Paddle hands bfloat16 over as uint16.
    if array.dtype.kind not in "biuf" or array.dtype == np.uint16:
        raise Refusal("complex and bfloat16 tensors cannot be recorded")
    if array.size > MOST_INLINE_ELEMENTS:
        np.save(file, array)
        return {"file": file.name, "lod": tensor.lod}
    data = [spelt(number) for number in array.flat]
    return {"dtype": array.dtype.name, "shape": array.shape, "lod": tensor.lod, "data": data}
