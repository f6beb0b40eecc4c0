"""Has Paddle run a saved program on the CPU. Its executor, unlike its predictor, fuses nothing."""

from pathlib import Path
from typing import Any

import numpy as np
import paddle
from feeds import Feeds
from paddle_build import saves_json
from tensors import Declared, Refusal, Tensor


def find_program(path: Path) -> Path:
    """`path` is a program file, or a folder that holds one."""
    if path.is_file():
        return path
    for pattern in ("__model__", "*.pdmodel", "inference.json", "model.json"):
        if len(found := sorted(path.glob(pattern))) > 1:
            raise Refusal(f"{path} holds several programs; name one, such as {found[0]}")
        if found:
            return found[0]
    raise Refusal(f"{path} is neither a program file nor a folder with one")


def load(program: Path, executor: Any) -> Any:
    if (program.suffix == ".json") != saves_json():
        raise Refusal(f"record {program} with Paddle {'2.6' if saves_json() else '3'}")
    if program.suffix:
        return paddle.static.load_inference_model(str(program.with_suffix("")), executor)
    # With neither of these, each weight is in a file of its own.
    combined = (name for name in ("__params__", "params") if program.with_name(name).exists())
    names = {"model_filename": program.name, "params_filename": next(combined, None)}
    return paddle.static.load_inference_model(str(program.parent), executor, **names)


def declared_inputs(program: Any, names: list[str]) -> dict[str, Declared]:
    block = program.global_block()
    dtype_name = paddle.base.data_feeder.convert_dtype
    if saves_json():
        feeding = [op for op in block.ops if op.name() in ("pd_op.data", "pd_op.feed")]
        values = {op.attrs()["name"]: op.result(0) for op in feeding}
        return {n: Declared(dtype_name(values[n].dtype), values[n].shape) for n in names}
    variables = [block.var(name) for name in names]
    return {v.name: Declared(dtype_name(v.dtype), v.shape, v.lod_level) for v in variables}


def dense_tensor(tensor: Tensor) -> Any:
    made = paddle.base.core.DenseTensor() if saves_json() else paddle.base.LoDTensor()
    made.set(tensor.array, paddle.CPUPlace())
    made.set_lod(tensor.lod)
    return made


class SavedProgram:
    def __init__(self, path: Path) -> None:
        paddle.enable_static()
        self._path = path
        with paddle.static.scope_guard(paddle.static.Scope()):
            program, names, _ = load(path, paddle.static.Executor(paddle.CPUPlace()))
        self.inputs = declared_inputs(program, names)

    def run(self, feeds: Feeds) -> list[Tensor]:
        if set(feeds) != set(self.inputs):
            raise Refusal(f"the feeds are {sorted(feeds)}, and the inputs {sorted(self.inputs)}")
        for name, tensor in feeds.items():
            if tensor.array.dtype != self.inputs[name].dtype:
                raise Refusal(f"feed '{name}' must be {self.inputs[name].dtype}")
        # Each request loads the program afresh, as Paddle 2.6 fails on a loop's tensor arrays when
        # it runs them a second time.
        with paddle.static.scope_guard(paddle.static.Scope()):
            executor = paddle.static.Executor(paddle.CPUPlace())
            program, names, fetches = load(self._path, executor)
            if not saves_json():
                # Published models often declare stale sizes, which Lode does not enforce either.
                for name in names:
                    program.global_block().var(name).desc.set_need_check_feed(False)
            given = {name: dense_tensor(tensor) for name, tensor in feeds.items()}
            outputs = executor.run(program, given, fetches, return_numpy=False)
            return [Tensor(np.array(output), output.lod()) for output in outputs]
