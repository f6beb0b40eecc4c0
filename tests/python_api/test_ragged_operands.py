"""Ops that pair the rows of ragged operands need the same sequences in each."""

import pytest

import lode
from lode import static
from lode.nn import functional as F

pytestmark = pytest.mark.usefixtures("graph")

ONE_TWO, TWO_ONE = [[0.1], [0.2, 0.3]], [[0.1, 0.2], [0.3]]
PAIRING = {
    "subtract": lambda a, b: a - b,
    "compare": lambda a, b: a < b,
    "residual": lambda a, b: static.nn.fc(a, 4, activation="relu") + static.nn.fc(b, 4),
    "sum": lambda a, b: lode.add_n([a, a.exp(), b]),
    "where": lambda a, b: lode.where(b > 0, a, -a),
    "concat": lambda a, b: lode.concat([a, b], -1),
    "stack": lambda a, b: lode.stack([a, b], 1),
    "loss": lambda a, b: F.cross_entropy(static.nn.fc(a, 2), b.astype("int64")),
    "crf": lambda a, b: static.nn.linear_chain_crf(static.nn.fc(a, 2), b.astype("int64")),
    "branch": lambda a, b: static.nn.cond(a.sum() > 0, lambda: a * b, lambda: a),
    "computed": lambda a, b: a * static.nn.sequence_expand_as(static.nn.sequence_last_step(a), b),
}


def operands():
    return [static.data(name, [-1, 1], lod_level=1) for name in "ab"]


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("make", PAIRING.values(), ids=PAIRING)
def test_other_offsets_are_refused(make, optimize):
    out, executor = make(*operands()), static.Executor(optimize=optimize)
    executor.run(static.default_startup_program())
    with pytest.raises(ValueError, match=r"offsets \[\[0, ., 3\]\] cannot be combined"):
        executor.run(feed={"a": ONE_TWO, "b": TWO_ONE}, fetch_list=[out])
    executor.run(feed={"a": ONE_TWO, "b": ONE_TWO}, fetch_list=[out])


def test_rows_that_are_not_paired_may_have_any_offsets(run):
    a, b = operands()
    pooled = static.nn.sequence_pool(a, "sum") + static.nn.sequence_pool(b, "sum")
    outs = lode.concat([a, b]), lode.matmul(a, b, transpose_y=True), pooled
    got = run(*outs, a + static.nn.lod_reset(b, a), a=ONE_TWO, b=TWO_ONE)
    assert [each.shape for each in got] == [(6, 1), (3, 3), (2, 1), (3, 1)]


def test_offsets_from_one_source_need_no_check():
    a, b = operands()
    executor = static.Executor()
    assert "same_offsets" not in executor.plan(fetch_list=[static.nn.fc(a, 1) + a.tanh()])
    assert "same_offsets" in executor.plan(fetch_list=[a + b])


def test_a_loaded_program_combines_them_as_paddle_does(tmp_path):
    a, b = operands()
    static.save_inference_model(tmp_path / "m", [a, b], [a - b], static.Executor())
    assert lode.load(tmp_path / "m")(ONE_TWO, TWO_ONE).lod() == [[0, 1, 3]]
