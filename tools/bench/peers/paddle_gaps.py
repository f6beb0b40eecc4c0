"""What Lode offers under Paddle 1.8's names, and Paddle 2.6 only under others or as bare ops."""

import importlib
from typing import Any

from numpy.typing import NDArray


def is_lode(paddle: Any) -> bool:
    return bool(paddle.__name__ == "lode")


def ragged(paddle: Any, ids: NDArray[Any], lengths: NDArray[Any]) -> Any:
    create = (paddle if is_lode(paddle) else paddle.base).create_lod_tensor
    return create(ids.reshape(-1, 1), [lengths.tolist()], paddle.CPUPlace())


def bare_op(op_type: str, inputs: dict[str, Any], outputs: list[str], **attrs: Any) -> Any:
    """Gives the first of the outputs. The others are what the op keeps for its gradient."""
    helper = importlib.import_module("paddle.base.layer_helper").LayerHelper(op_type)
    made = {slot: helper.create_variable_for_type_inference("float32") for slot in outputs}
    helper.append_op(type=op_type, inputs=inputs, outputs=made, attrs=attrs)
    return made[outputs[0]]


def gru_layer(paddle: Any, gates: Any, is_reverse: bool) -> Any:
    width = gates.shape[-1] // 3
    if is_lode(paddle):
        return paddle.static.nn.dynamic_gru(gates, width, is_reverse=is_reverse)
    inputs = {
        "Input": gates,
        "Weight": paddle.static.create_parameter([width, 3 * width], "float32"),
        "Bias": paddle.static.create_parameter([1, 3 * width], "float32"),
    }
    outputs = ["Hidden", "BatchGate", "BatchHidden", "BatchResetHiddenPrev"]
    return bare_op("gru", inputs, outputs, is_reverse=is_reverse)


def linear_chain_crf(paddle: Any, scores: Any, tags: Any) -> Any:
    if is_lode(paddle):
        return paddle.static.nn.linear_chain_crf(scores, tags)
    count = scores.shape[-1]
    transition = paddle.static.create_parameter([count + 2, count], "float32")
    inputs = {"Emission": scores, "Label": tags, "Transition": transition}
    outputs = ["LogLikelihood", "Alpha", "EmissionExps", "TransitionExps"]
    return bare_op("linear_chain_crf", inputs, outputs)
