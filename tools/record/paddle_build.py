"""Has Paddle build and save the program of an op case."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from tensors import Declared, Refusal

# It is given the program's inputs by name, and returns the outputs to fetch.
Body = Callable[[dict[str, Any]], list[Any]]


def saves_json() -> bool:
    return int(paddle.__version__.split(".")[0]) >= 3


def expression(source: str) -> Body:
    def body(inputs: dict[str, Any]) -> list[Any]:
        result = eval(source, {"paddle": paddle, "F": paddle.nn.functional, "np": np, **inputs})
        return list(result) if isinstance(result, list | tuple) else [result]

    return body


def by_slot(variables: Mapping[str, Any], slots: Sequence[str], what: str) -> dict[str, list[Any]]:
    """X.0 and X.1 fill the slot X, in the order in which they come."""
    grouped: dict[str, list[Any]] = {}
    for name, variable in variables.items():
        slot = name.partition(".")[0]
        if slot not in slots:
            raise Refusal(f"the op has no {what} '{slot}'; it has {', '.join(slots)}")
        grouped.setdefault(slot, []).append(variable)
    return grouped


def attribute_value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def single_op(op_type: str, attrs: Mapping[str, str], fetches: Sequence[str]) -> Body:
    """Without `fetches`, the outputs are those that Paddle calls neither optional nor internal."""
    if saves_json():
        raise Refusal(
            "Paddle 3's ops have no named slots; record an expression, "
            f"such as 'paddle._C_ops.{op_type}(x, y)'"
        )
    proto = paddle.base.framework.OpProtoHolder.instance().op_proto_map.get(op_type)
    if proto is None:
        raise Refusal(f"Paddle {paddle.__version__} has no op '{op_type}'")
    # Paddle would drop a misspelt attribute without a word.
    known = {attr.name for attr in proto.attrs} | set(paddle.base.core.get_op_extra_attrs(op_type))
    if unknown := set(attrs) - known:
        own = ", ".join(attr.name for attr in proto.attrs if not attr.generated and not attr.extra)
        raise Refusal(f"the op has no attribute '{min(unknown)}'; it has {own or 'none'}")
    needed = [slot for slot in proto.outputs if not slot.dispensable]
    fetches = fetches or [slot.name for slot in needed if not slot.intermediate and not slot.extra]
    fetched_slots = {name.partition(".")[0] for name in fetches}
    names = [*fetches, *(slot.name for slot in needed if slot.name not in fetched_slots)]

    def body(inputs: dict[str, Any]) -> list[Any]:
        block = paddle.static.default_main_program().global_block()
        # An output's slot can have the name of an input's. Most ops then correct the dtype.
        outputs = {name: block.create_var(name=f"out.{name}", dtype="float32") for name in names}
        block.append_op(
            type=op_type,
            inputs=by_slot(inputs, [slot.name for slot in proto.inputs], "input"),
            outputs=by_slot(outputs, [slot.name for slot in proto.outputs], "output"),
            attrs={name: attribute_value(text) for name, text in attrs.items()},
        )
        return [outputs[name] for name in fetches]

    return body


def save_pdmodel(path: Path, program: Any, feeds: list[str], outputs: list[Any]) -> None:
    """Paddle 2's exporter would put a `scale` op after each output."""
    if any(variable.persistable for variable in program.list_vars()):
        raise Refusal("an op case has no weights; feed them, or export a model and record that")
    paddle.static.io.prepend_feed_ops(program, feeds)
    paddle.static.io.append_fetch_ops(program, [output.name for output in outputs])
    for block in program.blocks:
        for op in block.ops:
            op._remove_attr("op_callstack")  # It holds this machine's paths.
    program.desc._set_version()
    path.write_bytes(program.desc.serialize_to_string())


def save_json(path: Path, feeds: list[Any], outputs: list[Any]) -> None:
    # The exporter drops a last `scale` by 1 together with its bias, which turns `x + 2` into `x`,
    # and a feed that is fetched twice comes back empty. A copy of the output prevents both.
    fragile = ("pd_op.scale", "pd_op.data")
    kept = [paddle.assign(o) if o.get_defining_op().name() in fragile else o for o in outputs]
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(paddle.static.default_startup_program())
    paddle.static.save_inference_model(str(path.with_suffix("")), feeds, kept, executor)


def save_program(path: Path, inputs: Mapping[str, Declared], body: Body) -> None:
    paddle.enable_static()
    program, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(program, startup):
        variables = {
            name: paddle.static.data(name, list(given.shape), given.dtype, given.lod_level)
            for name, given in inputs.items()
        }
        outputs = body(variables)
        if not all(isinstance(out, paddle.static.Variable | paddle.pir.Value) for out in outputs):
            raise Refusal("the expression must give a tensor, or a list of them")
        if saves_json():
            save_json(path, list(variables.values()), outputs)
        else:
            save_pdmodel(path, program, list(variables), outputs)
