"""Each line of paddle_calls/calls.txt gives what Paddle gave when compare.py last ran."""

import json

import pytest
from paddle_calls.calls import DIGESTS, all_calls, digest, run

import lode

RECORDED = dict(line.split("\t") for line in DIGESTS.read_text().splitlines())


@pytest.mark.parametrize("call", list(all_calls()))
def test_a_call_gives_paddles_result(graph, call):
    results, expected = run(lode, call)[1], json.loads(RECORDED[call])
    for result, (dtype, shape, *sums) in zip(results, expected, strict=True):
        assert digest(result) == [
            dtype,
            shape,
            *(pytest.approx(s, abs=1e-4 * sums[1] + 1e-6) for s in sums),
        ]
