import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lode
from lode import static

pytestmark = pytest.mark.usefixtures("graph")


def ragged(values, *lengths):
    return lode.create_lod_tensor(values, list(lengths))


def fetch(targets, **feed):
    return static.Executor().run(feed=feed, fetch_list=targets, return_numpy=False)


def attend(x, state, context):
    weights = static.nn.sequence_expand_as(state, context)
    state = lode.tanh(x + static.nn.sequence_pool(context * weights, "sum"))
    return {"out": 2 * state}, state


def attend_alone(x, state, context):
    rows = []
    for row in x:
        state = np.tanh(row + (context * state).sum(0))
        rows.append(2 * state)
    return np.reshape(rows, x.shape)


@pytest.mark.parametrize("lengths", [[2, 0, 4, 1, 4], [3], [0, 0]])
def test_a_batch_and_its_gradients_are_those_of_its_sequences(lengths):
    x, context = (static.data(name, [-1, 2], "float64", lod_level=1) for name in ("x", "context"))
    state = static.data("state", [-1, 2], "float64")
    for variable in (x, state, context):
        variable.stop_gradient = False
    y = static.nn.dynamic_rnn(attend, x, state, context)["out"]
    random, sizes = np.random.default_rng(0), [1 + i % 3 for i in range(len(lengths))]
    arrays = [random.normal(size=(rows, 2)) for rows in (sum(lengths), len(lengths), sum(sizes))]

    def plain():
        parts = (
            np.split(arrays[0], np.cumsum(lengths)),
            arrays[1],
            np.split(arrays[2], np.cumsum(sizes)),
        )
        return np.concatenate([np.zeros((0, 2)), *map(attend_alone, *parts)])

    got, *gradients = fetch(
        [y, *static.gradients((y * y).sum(), [x, state, context])],
        x=ragged(arrays[0], lengths),
        state=arrays[1],
        context=ragged(arrays[2], sizes),
    )
    assert got.lod() == [np.cumsum([0, *lengths]).tolist()]
    np.testing.assert_allclose(np.asarray(got), plain(), atol=1e-12)
    for array, gradient in zip(arrays, gradients, strict=True):
        for at in np.ndindex(array.shape):
            before = (plain() ** 2).sum()
            array[at] += 1e-7
            assert np.asarray(gradient)[at] == pytest.approx(
                ((plain() ** 2).sum() - before) / 1e-7, abs=1e-3
            )


def test_a_sequence_that_has_ended_is_left_out_of_later_steps():
    x = static.data("x", [-1, 1], lod_level=1)
    going = static.nn.dynamic_rnn(lambda row, *_: (lode.ones_like(row) * row.sum(), None), x)
    (got,) = fetch([going], x=ragged(np.ones((6, 1), "float32"), [1, 3, 2]))
    assert np.asarray(got).ravel().tolist() == [3, 3, 2, 1, 3, 2]


def test_nested_sequences_are_stepped_through_by_their_outer_level():
    x = static.data("x", [-1, 1], lod_level=2)
    x.stop_gradient = False
    sums, backwards = static.nn.dynamic_rnn(
        lambda words, *_: (
            (static.nn.sequence_pool(words, "sum"), static.nn.sequence_reverse(words)),
            None,
        ),
        x,
    )
    gradient = static.gradients((sums * sums).sum() + backwards.sum(), [x])
    got = fetch(
        [sums, backwards, *gradient],
        x=ragged(np.arange(6, dtype="float32")[:, None], [1, 3], [2, 1, 0, 3]),
    )
    assert [each.lod() for each in got[:2]] == [[[0, 1, 4]], [[0, 1, 4], [0, 2, 3, 3, 6]]]
    values = [np.asarray(each).ravel().tolist() for each in got]
    assert values == [[1, 2, 0, 12], [1, 0, 2, 5, 4, 3], [3, 3, 5, 25, 25, 25]]


def test_inputs_and_states_must_fit_the_sequences():
    x, other = (static.data(name, [-1, 1], lod_level=1) for name in ("x", "other"))
    state, ones = static.data("state", [-1, 1]), np.ones((3, 1), "float32")
    y = static.nn.dynamic_rnn(
        lambda xs, state, _: (xs[0] + xs[1] + state, state), [x, other], state
    )
    with pytest.raises(ValueError, match="must have the same lengths"):
        fetch([y], x=ragged(ones, [1, 2]), other=ragged(ones, [2, 1]), state=ones[:2])
    for rows in (1, 3):
        with pytest.raises(ValueError, match="for each of the 2 sequences"):
            fetch([y], x=ragged(ones, [1, 2]), other=ragged(ones, [1, 2]), state=ones[:rows])
    with pytest.raises(ValueError, match="gives 0 states, but takes 1"):
        static.nn.dynamic_rnn(lambda row, *_: (row, None), x, state)


# Word 0 ends a sentence, and 3 starts it. Each source has its own table of next words, which
# changes with each step so that sentences of the same pairs of words do not tie.
def search(**options):
    table = static.data("tables", [-1, 4, 3], "float64")

    def step(word, own, _):
        last = lode.nn.functional.one_hot(word[:, 0], 4).astype("float64")
        return (own * last[:, :, None]).sum(1), own * 1.25

    found = static.nn.dynamic_beam_search(step, table, start_id=3, end_id=0, **options)

    def run(given):
        ids, scores = fetch(found, tables=given)
        (sources, ends), words, totals = ids.lod(), np.asarray(ids).tolist(), np.asarray(scores)
        sentences = [
            (words[a:b], pytest.approx(totals[b - 1])) for a, b in itertools.pairwise(ends)
        ]
        return [sentences[a:b] for a, b in itertools.pairwise(sources)]

    return run


def search_alone(table, beam_size, max_length):
    beam = [([3], 0.0)]
    for _ in range(max_length):
        ended = [each for each in beam if each[0][-1] == 0]
        longer = [([*w, i], s + table[w[-1], i]) for w, s in beam if w[-1] != 0 for i in range(3)]
        table = table * 1.25
        beam = sorted(ended + longer, key=lambda each: -each[1])[:beam_size]
    return beam


@pytest.mark.parametrize(("beam_size", "max_length"), [(1, 9), (2, 9), (5, 4), (50, 2), (3, 0)])
def test_beam_search_finds_what_a_plain_one_does_for_each_source(beam_size, max_length):
    tables = np.log(np.random.default_rng(1).dirichlet([1, 1, 1], (6, 4)))
    run = search(beam_size=beam_size, max_length=max_length)
    assert run(tables) == [search_alone(table, beam_size, max_length) for table in tables]


def test_the_example_learns_and_decodes_from_the_command_line(tmp_path):
    example = Path(__file__).parents[2] / "examples/attention_decoder.py"
    subprocess.run([sys.executable, example, tmp_path, "300"], check=True, capture_output=True)
    sources = "source=[[3,1,4],[5,9]]"
    command = [sys.executable, "-m", "lode", "run", tmp_path, "--feed", sources, "--json"]
    ids = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["outputs"][0]
    sources, ends = ids["lod"]
    best = [ids["data"][ends[first] : ends[first + 1]] for first in sources[:-1]]
    assert best == [[10, 4, 1, 3, 11], [10, 9, 5, 11]]
