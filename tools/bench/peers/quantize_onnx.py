"""Quantises the products of an ONNX model. Usage: quantize_onnx.py MODEL OUT"""

import sys
import tempfile

import onnxruntime
from onnxruntime import quantization


def main(model: str, out: str) -> None:
    with tempfile.NamedTemporaryFile(suffix=".onnx") as simplified:
        # The quantiser takes only initialisers, and this makes them of an export's constants.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = simplified.name
        onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        # With the full range of weights, its sums would saturate on a processor without VNNI.
        quantization.quantize_dynamic(
            simplified.name, out, ["MatMul"], per_channel=True, reduce_range=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
