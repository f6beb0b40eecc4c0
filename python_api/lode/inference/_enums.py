"""Paddle Inference's enumerations, with Paddle's numbers."""

from enum import IntEnum


class PrecisionType(IntEnum):
    Float32, Int8, Half, Bfloat16 = range(4)


class PlaceType(IntEnum):
    UNK, CPU, GPU, XPU, CUSTOM = -1, 0, 1, 2, 4


class DataType(IntEnum):
    FLOAT32, INT64, INT32, UINT8, INT8, FLOAT16, BOOL, FLOAT64, BFLOAT16 = range(9)


def data_type_of(dtype: str) -> DataType:
    if dtype.upper() not in DataType.__members__:
        raise NotImplementedError(f"Paddle's DataType has no {dtype}; ask the array for its dtype")
    return DataType[dtype.upper()]


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    bits = "".join(filter(str.isdigit, DataType(dtype).name))
    return int(bits or 8) // 8
