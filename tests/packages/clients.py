"""clients.py MODELS: runs two packages that were written for Paddle, unchanged."""

import sys
from importlib import import_module
from pathlib import Path

models = Path(sys.argv[1])

lines, _ = import_module("rapidocr_paddle").RapidOCR()(models / "page.png")
read = "".join(text for _, text, _ in lines)
assert "".join(read.split()) == "".join((models / "page.txt").read_text().split()), read

LAC = import_module("LAC").LAC
sentence = "今天的天气非常好"
words = LAC(mode="seg").run(sentence)
assert words == ["今天", "的", "天气", "非常好"], words
words, tags = LAC(mode="lac").run(sentence)
assert "".join(words) == sentence and tags[0] == "TIME", (words, tags)
ranked, _ = LAC(mode="rank").run([sentence, "百度是一家高科技公司"])
ranks = dict(zip(ranked[0], ranked[2], strict=True))
assert ranks["天气"] > ranks["的"], ranks
print("RapidOCR and LAC work.")
