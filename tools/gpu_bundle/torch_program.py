"""Runs the ops that `gpu_bench image` wrote in eager PyTorch, one PyTorch call for each.

It knows the ops of convolutional and attention models, in NCHW, as far as the benchmarks use them.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

Call = Callable[..., Any]


class Op:
    def __init__(self, line: str) -> None:
        fields = json.loads(line)
        self.type: str = fields["type"]
        self.inputs: dict[str, list[str]] = {k: v for k, v in fields["inputs"].items() if v}
        self.lists: dict[str, list[Any]] = fields["attrs"]
        outputs = fields["outputs"]
        self.output: str = next(
            outputs[slot][0] for slot in ("Out", "Output", "Y") if slot in outputs
        )

    def __getitem__(self, attribute: str) -> Any:
        return self.lists[attribute][0]

    def get(self, attribute: str, default: Any = False) -> Any:
        return self.lists.get(attribute, [default])[0]

    def sizes(self, attribute: str, slot: str, values: dict[str, Any]) -> list[int]:
        """The list that an attribute holds, unless a slot has tensors in its place."""
        if slot not in self.inputs:
            return self.lists[attribute]
        return [int(values[name]) for name in self.inputs[slot]]


def convolution(op: Op) -> Call:
    options = {"stride": op.lists["strides"], "padding": op.lists["paddings"]}
    options |= {"dilation": op.lists["dilations"], "groups": op["groups"]}
    apply = functional.conv_transpose2d if op.type == "conv2d_transpose" else functional.conv2d
    return lambda x, weight: apply(x, weight, **options)


def pooling(op: Op) -> Call:
    kind, window = op["pooling_type"], op.lists["ksize"]
    if op.get("global_pooling") or op.get("adaptive"):
        adapt, size = getattr(functional, f"adaptive_{kind}_pool2d"), op.get("global_pooling")
        return lambda x: adapt(x, 1 if size else window)
    apply, strides, padding = (
        getattr(functional, f"{kind}_pool2d"),
        op.lists["strides"],
        op.lists["paddings"],
    )
    return lambda x: apply(x, window, strides, padding)


def elementwise(op: Op, values: dict[str, Any]) -> Call:
    apply = torch.add if op.type == "elementwise_add" else torch.mul
    x, y = values[op.inputs["X"][0]], values[op.inputs["Y"][0]]
    trailing = x.dim() - op["axis"] - y.dim() if op["axis"] >= 0 else 0
    if trailing <= 0:
        return lambda x, y: apply(x, y)
    shape = [*y.shape, *[1] * trailing]
    return lambda x, y: apply(x, y.view(shape))


def slicing(op: Op, values: dict[str, Any]) -> Call:
    starts = op.sizes("starts", "StartsTensorList", values)
    ends = op.sizes("ends", "EndsTensorList", values)
    index: list[slice | int] = [slice(None)] * (max(op.lists["axes"]) + 1)
    for axis, start, end in zip(op.lists["axes"], starts, ends, strict=True):
        index[axis] = start if axis in op.lists.get("decrease_axis", []) else slice(start, end)
    chosen = tuple(index)
    return lambda x: x[chosen]


def bind(op: Op, values: dict[str, Any]) -> tuple[Call, str]:
    """A function for the op, and the slots that hold its arguments."""
    match op.type:
        case "conv2d" | "depthwise_conv2d" | "conv2d_transpose":
            return convolution(op), "Input Filter"
        case "pool2d":
            return pooling(op), "X"
        case "elementwise_add" | "elementwise_mul":
            return elementwise(op, values), "X Y"
        case "slice":
            return slicing(op, values), "Input"
        case "batch_norm":
            epsilon = op["epsilon"]
            return lambda *a: functional.batch_norm(*a, eps=epsilon), "X Mean Variance Scale Bias"
        case "layer_norm":
            axis, epsilon = op["begin_norm_axis"], op["epsilon"]
            return (
                lambda x, *a: functional.layer_norm(x, x.shape[axis:], *a, epsilon),
                "X Scale Bias",
            )
        case "relu" | "sigmoid":
            return getattr(torch, op.type), "X"
        case "swish":
            return functional.silu, "X"
        case "hard_swish":
            return functional.hardswish, "X"
        case "hard_sigmoid":
            # PyTorch's has a slope of 1/6.
            factor = 6 * op["slope"]
            if abs(factor - 1) < 1e-5:
                return functional.hardsigmoid, "X"
            return lambda x: functional.hardsigmoid(x * factor), "X"
        case "softmax":
            axis = op["axis"]
            return lambda x: x.softmax(axis), "X"
        case "scale":
            factor, bias = op["scale"], op["bias"]
            return lambda x: x * factor + bias if bias else x * factor, "X"
        case "matmul_v2":
            flip_x, flip_y = op["trans_x"], op["trans_y"]
            return lambda x, y: (x.mT if flip_x else x) @ (y.mT if flip_y else y), "X Y"
        case "nearest_interp_v2":
            scale = op.lists["scale"]
            return lambda x: functional.interpolate(x, scale_factor=scale), "X"
        case "concat":
            axis = op["axis"]
            return lambda *parts: torch.cat(parts, axis), "X"
        case "transpose2":
            order = op.lists["axis"]
            return lambda x: x.permute(order), "X"
        case "reshape2" | "squeeze2" | "flatten_contiguous_range":
            shape = reshaped(op, values)
            return lambda x: x.reshape(shape), "X"
        case "assign" | "dropout":
            return lambda x: x, "X"
        case "shape":
            return lambda x: np.array(x.shape), "Input"
        case "fill_constant":
            return lambda: np.array(int(float(op.get("str_value", "") or op["value"]))), ""
    raise NotImplementedError(f"there is no PyTorch call for {op.type}")


def reshaped(op: Op, values: dict[str, Any]) -> list[int]:
    old = list(values[op.inputs["X"][0]].shape)
    if op.type == "squeeze2":
        return [size for axis, size in enumerate(old) if axis not in op.lists["axes"]]
    if op.type == "reshape2":
        return [size or old[i] for i, size in enumerate(op.sizes("shape", "ShapeTensor", values))]
    return [*old[: op["start_axis"]], -1, *old[op["stop_axis"] % len(old) + 1 :]]


def load(folder: Path, feed: str, fetch: str, device: str) -> Callable[[Any], Any]:
    """A function for feeds of the saved shape. Sizes are worked out here, so that it need not."""
    values: dict[str, Any] = {
        path.stem: torch.from_numpy(np.load(path)).to(device) for path in folder.glob("*.npy")
    }
    calls = []
    for op in map(Op, (folder / "ops.jsonl").read_text().splitlines()):
        call, slots = bind(op, values)
        names = [name for slot in slots.split() for name in op.inputs[slot]]
        values[op.output] = call(*(values[name] for name in names))
        if torch.is_tensor(values[op.output]):
            calls.append((call, names, op.output))

    def run(x: Any) -> Any:
        values[feed] = x
        for call, names, output in calls:
            values[output] = call(*[values[name] for name in names])
        return values[fetch]

    return run
