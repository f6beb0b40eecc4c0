import numpy as np
import pytest

import lode
from lode import static
from lode.nn.initializer import Assign, Constant
from lode.static import nn


def test_fc_adds_the_products_of_several_inputs(run):
    a, b = static.data("a", [None, 2]), static.data("b", [None, 1, 3])
    out = nn.fc([a, b], 1, weight_attr=Constant(2), bias_attr=Constant(1))
    assert run(out, a=[[1, 2]], b=[[[3, 4, 5]]]).tolist() == [[31]]


def test_a_named_table_is_shared_and_ids_keep_their_column(run):
    words = static.data("words", [-1, 1], "int64", lod_level=1)
    table = lode.ParamAttr("table", Assign(np.arange(6.0).reshape(3, 2)))
    rows = nn.embedding(words, [3, 2], param_attr=table) + nn.embedding(
        words, [3, 2], padding_idx=0, param_attr="table"
    )
    assert (rows.shape, rows.lod_level) == ((-1, 1, 2), 1)
    assert run(nn.sequence_pool(rows, "sum"), words=[[0, 1], [], [2]]).tolist() == [
        [[4, 7]],
        [[0, 0]],
        [[8, 10]],
    ]


def test_conv2d_and_norms(run):
    image = nn.conv2d(
        static.data("x", [None, 1, 2, 2]), 2, 3, padding="SAME", param_attr=Constant(1)
    )
    normed = nn.batch_norm(image, is_test=True, epsilon=3, act="relu")
    images, layered = run(
        normed, nn.layer_norm(normed, bias_attr=Constant(2)), x=np.ones((1, 1, 2, 2), "f")
    )
    assert images.shape == (1, 2, 2, 2) and (images == 2).all() and (layered == 2).all()


@pytest.mark.parametrize("place", ["cpu", "gpu:0"])
def test_a_tagger_gives_a_batch_what_it_gives_each_sentence(graph, place):
    lode.seed(3)
    words = static.data("words", [-1, 1], "int64", lod_level=1)
    x = lode.reshape(nn.embedding(words, [9, 6]), [-1, 6])
    x = nn.dynamic_gru(nn.sequence_conv(x, 12, act="tanh"), 4, is_reverse=True)
    hidden, _ = nn.dynamic_lstm(nn.fc(x, 16), 16)
    scores = nn.fc(hidden, 3)
    cost = nn.linear_chain_crf(scores, words % 3, lode.ParamAttr("crf"))
    outputs = [hidden, cost, nn.crf_decoding(scores, lode.ParamAttr("crf"))]
    executor, sentences = static.Executor(place), [[3, 1, 4], [1], [5, 8]]
    executor.run(static.default_startup_program())
    alone = [executor.run(feed={"words": [each]}, fetch_list=outputs) for each in sentences]
    for batch, parts in zip(
        executor.run(feed={"words": sentences}, fetch_list=outputs),
        zip(*alone, strict=True),
        strict=True,
    ):
        np.testing.assert_allclose(batch, np.concatenate(parts), atol=1e-6)


def test_sequence_functions(run):
    x = static.data("x", [-1, 1], "float32", lod_level=1)
    padded, lengths = nn.sequence_pad(x, lode.assign([0.0]))
    last = nn.sequence_last_step(x)
    cases = [
        (padded, [1, 2, 3, 0], []),
        (nn.sequence_unpad(padded, lengths), [1, 2, 3], [[0, 2, 3]]),
        (nn.sequence_mask(lengths), [1, 1, 1, 0], []),
        (nn.sequence_reverse(10 - x), [8, 9, 7], [[0, 2, 3]]),
        (nn.sequence_concat([x, x]), [1, 2, 1, 2, 3, 3], [[0, 4, 6]]),
        (nn.sequence_expand_as(last, x), [2, 2, 3], [[0, 2, 3]]),
        (nn.sequence_softmax(x * 0), [0.5, 0.5, 1], [[0, 2, 3]]),
        (nn.sequence_enumerate(x.astype("int64"), 2), [1, 2, 2, 0, 3, 0], [[0, 2, 3]]),
        (nn.sequence_first_step(nn.lod_reset(x, target_lod=[0, 1, 3])), [1, 2], []),
    ]
    results = run(*(case[0] for case in cases), return_numpy=False, x=[[1, 2], [3]])
    assert [(r.numpy().ravel().tolist(), r.lod()) for r in results] == [case[1:] for case in cases]


@pytest.mark.parametrize(("limit", "expected"), [(0, [0, 1]), (4, [4, 7])])
def test_a_loop_around_a_branch(run, limit, expected):
    n = static.data("n", [1], "int64")

    def body(i, state):
        total = nn.cond(i % 2 == 0, lambda: state["total"] * 2, lambda: state["total"] + 1)
        return lode.increment(i), {"total": total}

    i, state = nn.while_loop(
        lambda i, state: i < n, body, [lode.zeros([1], "int64"), {"total": lode.ones([1])}]
    )
    assert [value.item() for value in run(i, state["total"], n=[limit])] == expected


def test_a_loop_fills_an_array(run):
    def body(i, squares):
        return i + 1, lode.array_write(i * i, i, squares)

    _, squares = nn.while_loop(
        lambda i, _: i < 4, body, [lode.zeros([1], "int64"), lode.create_array("int64")]
    )
    last = lode.array_read(squares, lode.array_length(squares) - 1)
    assert [value.tolist() for value in run(lode.concat(squares), last)] == [[0, 1, 4, 9], [9]]


def test_a_branch_may_only_assign_and_cases_are_tried_in_order(run):
    x, seen = static.data("x", [1]), lode.zeros([1])
    nn.cond(x > 1, lambda: [lode.assign(x, seen), None][1])
    sign = nn.case([(x < 0, lambda: -1), (x == 0, lambda: 0)], lambda: 1)
    assert [[v.item() for v in run(seen, sign, x=[value])] for value in (-2, 0, 2)] == [
        [0, -1],
        [0, 0],
        [2, 1],
    ]
