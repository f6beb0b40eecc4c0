"""Text ids, and Arrow's columns, as feeds."""

import gc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lode
from lode import static
from lode._feeds import feed_tensor
from lode.io import hash_ids


def signed(key):
    return key - 2**64 * (key >= 2**63)


def test_the_hash_is_xxh64():
    assert hash_ids(["", "a", "abc"]).tolist() == [
        signed(key) for key in (0xEF46DB3751D8E999, 0xD24EC4F1A98C6E5B, 0x44BC2CF5AD770999)
    ]


@pytest.mark.parametrize(
    "feed",
    [
        ["7", "", "12"],
        [[7], [None], [b"12"]],
        np.array(["7", "", "12"]),
        np.array([7, None, "12"], object),
        pa.array(["x", "7", None, "12"])[1:],
        pa.array([7, None, 12]),
        pa.array(["7", "", "12"]).dictionary_encode(),
        pa.array(["7", "", "12"], pa.string_view()),
        pa.chunked_array([["7"], ["", "12"]]),
        hash_ids(["7", "", "12"]),
    ],
    ids=lambda feed: type(feed).__name__,
)
def test_every_spelling_of_an_id_gives_one_key(run, feed):
    user = static.data("user", [-1, 1], hashed=True)
    assert run(user + 0, user=feed).tolist() == hash_ids([["7"], [""], ["12"]]).tolist()


@pytest.mark.parametrize(
    ("feed", "message"),
    [(np.array([7]), "ids or their keys"), ([1.5], "text or an"), (pa.array([1.5]), "double")],
)
def test_what_might_be_another_id_is_refused(run, feed, message):
    user = static.data("user", [-1, 1], hashed=True)
    with pytest.raises(ValueError, match=f"feed 'user'.*{message}"):
        run(user + 0, user=feed)


def test_a_saved_model_knows_its_hashed_inputs_and_takes_parquet(graph, tmp_path):
    words = static.data("words", [-1, 1], lod_level=1, hashed=True)
    static.save_inference_model(tmp_path / "m", [words], [words + 0], static.Executor())
    model, sentences = lode.load(tmp_path / "m"), [["a", "b"], [], ["c"]]
    pq.write_table(pa.table({"other": [1, 2, 3], "words": sentences}), tmp_path / "t.parquet")
    for result in model(sentences), model(pq.read_table(tmp_path / "t.parquet")):
        assert result.tolist() == hash_ids([["a"], ["b"], ["c"]]).tolist()
        assert result.lod() == [[0, 2, 2, 3]]
    with pytest.raises(ValueError, match="nest the values deeper"):
        model(["ab", "c"])


def described(variable):
    return variable._program._builder.describe(variable.name)


def test_a_list_column_shares_its_values_and_keeps_them(graph):
    column = pa.array([[9], [1, 2], None, [3]])[1:]
    tensor = lode.Tensor._of(feed_tensor(column, described(static.data("x", [-1, 1], "int64", 1))))
    assert np.from_dlpack(tensor).ctypes.data == column.values.buffers()[1].address + 8
    del column
    gc.collect()
    assert (tensor.tolist(), tensor.lod()) == ([[1], [2], [3]], [[0, 2, 2, 3]])


def test_a_result_never_writes_to_the_column(run):
    x, column = static.data("x", [-1], "int64"), pa.array([1, 2])
    run(x, x=column)[:] = 0
    assert column.to_pylist() == [1, 2]


def test_columns_take_the_declared_type(graph):
    inputs = [
        static.data("dense", [-1, 2]),
        static.data("rows", [-1, 2], "int32", 1),
        static.data("nested", [-1, 1], "int64", 2),
        static.data("flag", [-1, 1], "bool"),
    ]
    batch = pa.record_batch(
        {
            "dense": pa.array([[1, 2], [3, 4]], pa.list_(pa.float64(), 2)),
            "rows": [[], [[5, 6]]],
            "nested": [[[7], []], [[8, 9]]],
            "flag": [True, False],
        }
    )
    results = static.Executor().run(feed=batch, fetch_list=inputs, return_numpy=False)
    assert [(result.tolist(), result.lod()) for result in results] == [
        ([[1, 2], [3, 4]], []),
        ([[5, 6]], [[0, 0, 1]]),
        ([[7], [8], [9]], [[0, 2, 3], [0, 1, 1, 3]]),
        ([[True], [False]], []),
    ]


@pytest.mark.parametrize(
    ("column", "lod_level", "message"),
    [
        ([1, None], 0, "null"),
        ([[1], [2, 3]], 0, "differ in length"),
        ([1], 1, "lists 1 deep"),
        (["a"], 0, "declare the input as hashed"),
        ([0.5], 0, "cannot hold"),
    ],
)
def test_a_column_that_does_not_fit_is_refused(run, column, lod_level, message):
    x = static.data("x", [-1, 1], "int64", lod_level)
    with pytest.raises(ValueError, match=f"feed 'x'.*{message}"):
        run(x, x=pa.array(column))


def test_a_script_for_paddle_may_declare_too_many_axes(run, python):
    x = static.data("x", [-1, 2, 2])
    with pytest.raises(ValueError, match="takes rank 3"):
        run(x + 1, x=np.ones((1, 2), "float32"))
    done = python(
        "import lode.compat; lode.compat.install(); import numpy, paddle\n"
        "x = paddle.static.data('x', [-1, 2, 2]); feed = {'x': numpy.ones((1, 2), 'float32')}\n"
        "print(*paddle.static.Executor().run(feed=feed, fetch_list=[x[0] + 1]))"
    )
    assert done.stdout == "[2. 2.]\n"
    assert "lack declared axes" in done.stderr


def test_a_vector_feeds_a_column(run):
    x = static.data("x", [-1, 1], "int64")
    assert run(x + 1, x=np.array([1, 2])).tolist() == [[2], [3]]
