from pathlib import Path

# The linter holds this page to the schemas, and the op harness holds each gradient to differences.
PAGE = Path(__file__).resolve().parents[2] / "docs" / "ops.md"
# The first serves only decoding, and the second reads only a LoD.
EXEMPT = {"| `beam_search`", "| `lod_rank_table`"}


def test_every_op_on_real_numbers_outside_detection_has_a_gradient():
    sections = dict(part.split("\n", 1) for part in PAGE.read_text().split("\n## ")[1:])
    others = {"Control", "Detection", "Other spellings", "Passes"}
    for family in sections.keys() - others:
        rows = [line.split(" | ") for line in sections[family].splitlines() if line[:3] == "| `"]
        assert rows
        for name, _, _, dtypes, _, gradient, *_ in rows:
            assert gradient or dtypes in ("", "index", "composite") or name in EXEMPT, name
