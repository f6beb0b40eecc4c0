"""Ids that a table takes as keys: text, and integers of 64 bits with or without a sign."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lode import _core


def _text_of(value: Any) -> bytes:
    """An integer is its digits and None is no text, which is how a data file has them."""
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, bytes):
        return value
    if value is None:
        return b""
    if isinstance(value, Integral) and not isinstance(value, bool):
        return b"%d" % int(value)
    raise ValueError(f"a hashed id is text or an integer, but got {value!r:.80}")


def _hash_each(ids: Iterable[Any]) -> NDArray[np.int64]:
    texts = [_text_of(value) for value in ids]
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int64)
    return _core.hash_texts(offsets, np.frombuffer(b"".join(texts), np.uint8)).take_numpy()


def hashed(ids: Any) -> NDArray[np.int64]:
    """The keys of an array or nested lists of text ids."""
    array = np.array(ids, dtype=object)
    return _hash_each(array.flat).reshape(array.shape)


def as_keys(ids: Any) -> Any:
    """Gives unsigned integers as the int64 that has their bits, and leaves all else as it is."""
    array = np.asarray(ids)
    if array.dtype == np.uint64:
        return array.view(np.int64)
    # NumPy makes floats of Python's integers if some are above int64 and some are not.
    if array.dtype.kind == "f" and array.size and not isinstance(ids, np.ndarray):
        exact = np.array(ids, dtype=object)
        if all(isinstance(value, Integral) for value in exact.flat):
            bits = [int(value) % 2**64 for value in exact.flat]
            return np.array(bits, np.uint64).view(np.int64).reshape(exact.shape)
    return array
