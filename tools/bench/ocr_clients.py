"""Times an OCR package on MODELS/page.png, on whichever `paddle` its environment has.

MODELS holds the folders ocr-v4-det, ocr-v4-rec and ocr-v2-cls. paddleocr 3 needs an inference.yml
in the first two. Nothing is downloaded.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

Reader = Callable[[str], Any]


def open_paddleocr(models: Path, settings: dict[str, Any]) -> Reader:
    make = import_module("paddleocr").PaddleOCR
    if version("paddleocr").startswith("2."):
        ocr = make(
            det_model_dir=str(models / "ocr-v4-det"),
            rec_model_dir=str(models / "ocr-v4-rec"),
            cls_model_dir=str(models / "ocr-v2-cls"),
            use_angle_cls=True,
            show_log=False,
            **settings,
        )
        return lambda page: ocr.ocr(page)
    ocr = make(
        text_detection_model_name="PP-OCRv4_mobile_det",
        text_detection_model_dir=str(models / "ocr-v4-det"),
        text_recognition_model_name="PP-OCRv4_mobile_rec",
        text_recognition_model_dir=str(models / "ocr-v4-rec"),
        use_doc_orientation_classify=False,
        use_doc_unwarping=False,
        use_textline_orientation=False,
        **settings,
    )
    return lambda page: ocr.predict(page)


def open_rapidocr(models: Path, home: str) -> Reader:
    package = import_module("rapidocr")
    params = {
        "Global.log_level": "error",
        "Global.model_root_dir": home,
        "Rec.rec_keys_path": str(models / "ocr-v4-rec/ppocr_keys_v1.txt"),
    }
    for stage, folder in {"Det": "ocr-v4-det", "Cls": "ocr-v2-cls", "Rec": "ocr-v4-rec"}.items():
        params[f"{stage}.engine_type"] = package.EngineType.PADDLE
        params[f"{stage}.model_dir"] = str(models / folder)
        params[f"{stage}.model_type"] = package.ModelType.MOBILE
        params[f"{stage}.ocr_version"] = package.OCRVersion.PPOCRV4
    reader: Reader = package.RapidOCR(params=params)
    return reader


def time_runs() -> list[float]:
    """Gives a list that each predictor adds the processor time of its runs to."""
    predictor, times = import_module("paddle.inference").Predictor, []
    run = predictor.run

    def timed(*arguments: Any) -> Any:
        start = time.process_time()
        result = run(*arguments)
        times.append(time.process_time() - start)
        return result

    predictor.run = timed
    return times


def settings_of(arguments: argparse.Namespace) -> dict[str, Any]:
    settings = {"cpu_threads": arguments.threads} if arguments.threads else {}
    if arguments.onednn == "old-ir":
        engine = {**settings, "run_mode": "mkldnn", "enable_new_ir": False}
        return {"engine": "paddle_static", "engine_config": engine}
    if arguments.onednn:
        settings["enable_mkldnn"] = arguments.onednn == "on"
    return settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("client", choices=["paddleocr", "rapidocr"])
    parser.add_argument("models", type=Path)
    parser.add_argument(
        "--onednn",
        choices=["on", "off", "old-ir"],
        help="overrides paddleocr's default. old-ir is on, with Paddle 2's IR",
    )
    parser.add_argument("--threads", type=int, help="overrides paddleocr's default")
    parser.add_argument("--pages", type=int, default=4)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK="True")
        os.environ.update(NO_ALBUMENTATIONS_UPDATE="1", HF_HUB_OFFLINE="1")
        runs = time_runs()
        if arguments.client == "paddleocr":
            read = open_paddleocr(arguments.models, settings_of(arguments))
        else:
            read = open_rapidocr(arguments.models, home)
        pages = []
        for _ in range(arguments.pages):
            runs.clear()
            start = time.process_time()
            read(str(arguments.models / "page.png"))
            pages.append((time.process_time() - start, sum(runs)))
    page, models = min(pages)
    print(f"{page * 1000:.0f} ms a page, of which {1 - models / page:.0%} is the client's own")


if __name__ == "__main__":
    main()
