"""What each rank runs for test_mixing.py: programs whose ops mix the examples of a batch."""

import ctypes
import os
import pickle
import sys
from pathlib import Path

import numpy as np

import lode
from lode import distributed, static
from lode.nn import functional as F

# By the number of ranks: where each rank's share of the seven examples starts.
STARTS = {1: [0, 7], 2: [0, 5, 7], 3: [0, 1, 1, 7]}


def count(x):
    return lode.shape(x)[0]


def in_batch_negatives(h, x, **_):
    scores = lode.matmul(h, x, transpose_y=True)
    return F.cross_entropy(scores, lode.arange(count(x), dtype="int64"), reduction="none")


def loop(step, start, iterations=3):
    return static.nn.while_loop(
        lambda i, _: i < iterations,
        lambda i, state: [i + 1, step(state)],
        [lode.zeros([1], "int64"), start],
    )[1]


def array_of_steps(steps, **_):
    states = lode.tensor.create_array("float32")

    def body(i):
        lode.tensor.array_write(F.dropout(steps[:, i], 0.3), i, states)
        return [i + 1]

    static.nn.while_loop(lambda i: i < 5, body, [lode.zeros([], "int64")])
    return lode.tensor.array_read(states, lode.full([], 3, "int64"))


def running_total(h, x, **_):
    total = static.create_global_var([1], 0.0, "float32", persistable=True)
    lode.assign(total + count(x).astype("float32"), total)
    return lode.mean(h) * total


def padded(words, **_):
    values, lengths = static.nn.sequence_pad(words, lode.full([1], 0.5))
    return lode.mean(values, [1, 2]) + lode.mean(F.sequence_mask(lengths, dtype="float32"), 1)


# These give a row for each example, and need no gathering.
APART = {
    "dropout": lambda h, **_: F.dropout(h, 0.5) + F.dropout(h, 0.2, axis=0),
    "ragged dropout": lambda words, **_: F.dropout(words, 0.5),
    "ragged attention": lambda words, **_: lode.nn.MultiHeadAttention(4, 2, 0.5)(words),
    "noise": lambda h, x, **_: h * lode.randn([count(x), 4]) + lode.bernoulli(F.sigmoid(x)),
    "merged axes": lambda steps, **_: lode.reshape(steps, [count(steps) * 5, 4]),
    "attention": lambda steps, **_: F.softmax(lode.matmul(steps, steps, transpose_y=True)) @ steps,
    "count": lambda h, x, **_: h / count(x).astype("float32"),
    "mean in a loop": lambda h, **_: loop(lambda s: lode.tanh(s - lode.mean(s, 0)), h),
    "array": array_of_steps,
    "batch norm": lambda h, **_: static.nn.batch_norm(h),
    "recurrent": lambda steps, **_: lode.nn.GRU(4, 3)(steps)[0],
}
# These give a row for each example too.
MIXED = {
    "in-batch negatives": in_batch_negatives,
    "softmax": lambda h, **_: F.softmax(h, 0),
    "cumsum": lambda h, **_: lode.cumsum(h, 0),
    "roll": lambda h, x, **_: lode.roll(h, 1, 0) * x,
    "less the maximum": lambda h, **_: h - lode.max(h),
    "ragged softmax": lambda words, **_: static.nn.sequence_pool(F.softmax(words, 0), "last"),
    "padded": padded,
    "steps first": lambda steps, **_: lode.transpose(
        F.dropout(lode.transpose(steps, [1, 0, 2]), 0.5), [1, 0, 2]
    ),
    "picked by position": lambda h, x, **_: lode.gather(h, lode.argmax(x[:, :2], 1)),
}
# These are the same on every rank.
WHOLE = {
    "mean along the batch": lambda steps, **_: lode.mean(steps, 0),
    "kl_div": lambda steps, **_: F.kl_div(F.log_softmax(steps), F.softmax(-steps), "batchmean"),
    "maximum": lambda h, **_: lode.max(h, 0) + lode.min(h),
    "norm": lambda h, **_: lode.linalg.norm(h) + lode.logsumexp(h) + lode.std(h),
    "top": lambda h, **_: lode.topk(h, 3, axis=0)[0],
    "covariance": lambda h, x, **_: lode.matmul(h, x, transpose_x=True),
    "first example": lambda h, **_: h[0],
    "joined": lambda h, x, **_: lode.concat([h, x])[::3],
    "elements": lambda h, steps, **_: lode.sum(h) / lode.numel(steps).astype("float32"),
    "one branch": lambda h, **_: static.nn.cond(
        lode.sum(h) > -99, lambda: h, lambda: lode.ones([1, 4])
    ),
    "widening loop": lambda h, **_: loop(lambda s: lode.tanh(s + h), lode.zeros([1, 4])),
    "running total": running_total,
}
CASES = APART | MIXED | WHOLE


def build(case):
    """Returns the value and the loss."""
    lode.seed(3)
    x = static.data("x", [-1, 4])
    ids = static.data("ids", [-1, 1], "int64", lod_level=1)
    words = lode.reshape(static.nn.embedding(ids, [9, 4], is_sparse=True), [-1, 4])
    steps = static.nn.fc(static.data("steps", [-1, -1, 4]), 4, num_flatten_dims=-1)
    value = CASES[case](x=x, h=static.nn.fc(x, 4), steps=steps, words=words)
    loss = lode.sum(lode.sin(value))
    lode.optimizer.SGD(0.02).minimize(loss)
    return value, loss


def own_feed():
    rng, starts = np.random.RandomState(0), STARTS[distributed.get_world_size()]
    own = slice(*starts[distributed.get_rank() :][:2])
    return {
        "x": rng.normal(size=(7, 4)).astype("float32")[own],
        "steps": rng.normal(size=(7, 5, 4)).astype("float32")[own],
        "ids": [rng.randint(9, size=length).tolist() for length in (1, 2, 3, 1, 2, 6, 2)][own],
    }


def steps_of(make, feed):
    """What the third step fetches, which shows the gradients of the first two."""
    with static.program_guard(static.Program(), static.Program()), lode.utils.unique_name.guard():
        fetches, executor, scope = make(), static.Executor(threads=1), static.Scope()
        executor.run(static.default_startup_program(), scope=scope)
        return [executor.run(feed=feed, fetch_list=fetches, scope=scope) for _ in range(3)][-1]


def cases():
    return {case: steps_of(lambda case=case: build(case), own_feed()) for case in CASES}


def disagreements():
    def scaled():
        return [lode.sum(static.data("x", [-1]) * static.data("rate", [1]))]

    def along(reduce):
        return lambda: [reduce(static.data("x", [-1, -1]), 0)]

    rank, errors = distributed.get_rank(), []
    for make, feed in [
        (scaled, {"x": [1.0], "rate": [1.0 + rank]}),
        (along(lode.sum), {"x": [[1.0] * (1 + rank)]}),
        (along(lode.max), {"x": [[1.0] * (1 + rank)]}),
    ]:
        try:
            steps_of(make, feed)
        except ValueError as error:
            errors.append(str(error))
    return errors


def beside_the_applications_mpi():
    """The application starts MPI, for one thread, and ends it."""
    mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
    mpi.MPI_Init(None, None)
    distributed.init_parallel_env()
    result = steps_of(lambda: build("softmax"), own_feed())
    mpi.MPI_Finalize()
    return result


if __name__ == "__main__":
    job = globals()[sys.argv[1]]
    launched = "OMPI_COMM_WORLD_SIZE" in os.environ or "PMI_SIZE" in os.environ
    if launched and job is not beside_the_applications_mpi:
        distributed.init_parallel_env()
    result = job()
    Path(sys.argv[2], f"rank{distributed.get_rank()}").write_bytes(pickle.dumps(result))
