"""What each rank runs for test_distributed.py. Alone, it is the reference and needs no MPI."""

import json
import os
import resource
import signal
import sys
from pathlib import Path

import numpy as np

import lode
from lode import _core, distributed, static
from lode.nn import functional, initializer

ROWS = 23
# How many examples each step has. With three ranks, some then have none.
BATCHES = [7, 1, 6, 2, 9, 4]


def lookup(ids, name="table", rows=ROWS, width=4, fill=None, **options):
    attr = lode.ParamAttr(name, initializer=fill or initializer.Normal(0, 0.5))
    with static.device_guard("cpu"):
        found = static.nn.embedding(ids, [rows, width], True, param_attr=attr, **options)
        return lode.reshape(found, [-1, width])


def inputs():
    slots = [static.data(name, [-1, 1], "int64", lod_level=1) for name in "ab"]
    return *slots, static.data("x", [-1, 3]), static.data("label", [-1, 1], "int64")


def click(rows=ROWS, width=4, hidden=8):
    a, b, x, label = inputs()
    found = [lookup(a, "table", rows, width), lookup(b, "table", rows, width, padding_idx=0)]
    pooled = [static.nn.sequence_pool(each, "sum") for each in found]
    layer = lode.concat([*pooled, x], 1)
    for _ in range(2):
        layer = static.nn.fc(layer, hidden, activation="tanh")
    logits = static.nn.fc(layer, 2)
    penalty = lode.sum(lode.square(static.default_main_program().all_parameters()[-2]))
    loss = functional.cross_entropy(logits, label) + 0.01 * penalty
    clip = lode.nn.ClipGradByGlobalNorm(0.3)
    lode.optimizer.Adam(0.05, lazy_mode=True, grad_clip=clip).minimize(loss)
    return [loss, static.accuracy(logits, label)]


def normalised():
    """Batch norm, a mean over tokens, a ratio of sums, and a table whose every row is updated."""
    a, _, x, label = inputs()
    tokens = lookup(a, fill=initializer.Assign(np.linspace(-1, 1, ROWS * 4).reshape(ROWS, 4)))
    hidden = static.nn.batch_norm(lode.concat([static.nn.sequence_pool(tokens, "sum"), x], 1))
    weight = lode.cast(label, "float32") + 1
    error = lode.square(static.nn.fc(hidden - lode.mean(hidden), 1) - weight)
    loss = lode.sum(error * weight) / lode.sum(weight) + lode.mean(lode.square(tokens))
    clip = lode.nn.ClipGradByNorm(0.2)
    lode.optimizer.Momentum(0.05, weight_decay=0.01, grad_clip=clip).minimize(loss)
    return [loss]


def looped():
    """A loop, a table with fewer rows than there are ranks, and ids that follow from a lookup."""
    a, _, x, label = inputs()
    state = lookup(lode.cast(label, "int32"), "tiny", 2, fill=initializer.Uniform(-1, 1))
    state += lookup(lode.argmax(state, 1, keepdim=True) % 2, "tiny", 2)
    state += static.nn.sequence_pool(lookup(a), "average")
    _, state = static.nn.while_loop(
        lambda i, _: i < 3,
        lambda i, state: [i + 1, static.nn.fc(state, 4, activation="tanh")],
        [lode.zeros([1], "int64"), state],
    )
    loss = lode.mean(lode.square(static.nn.fc(state, 3) - x))
    lode.optimizer.SGD(0.3).minimize(loss)
    return [loss]


def late():
    """Looks rows up again after the update. Only rank 0's dense weights start as they should."""
    (loss,) = looped()
    a = static.default_main_program().global_block().var("a")
    start = initializer.Constant(1 + distributed.get_rank())
    return [
        loss,
        lode.mean(lookup(a) * lode.create_parameter([4], "float32", None, None, False, start)),
    ]


MODELS = {"click": click, "normalised": normalised, "looped": looped, "late": late}


def examples(step):
    rng = np.random.RandomState(step)
    return [
        {
            "a": rng.randint(ROWS, size=rng.randint(1, 4)).tolist(),
            "b": rng.randint(3, size=rng.randint(3)).tolist(),
            "x": rng.normal(size=3).tolist(),
            "label": [int(rng.randint(2))],
        }
        for _ in range(BATCHES[step % len(BATCHES)])
    ]


def own_feed(step):
    """Rank 0 takes about half of the batch, and the others share the rest."""
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    own = [each for i, each in enumerate(examples(step)) if (i % 2 and i % ranks) == rank]
    feed = {
        "x": np.array([each["x"] for each in own], "float32").reshape(-1, 3),
        "label": np.array([each["label"] for each in own], "int64").reshape(-1, 1),
    }
    for name in "ab":
        feed[name] = [each[name] for each in own]
    return feed


class Trainer:
    def __init__(self, build, place=None):
        self.program, self.scope, startup = static.Program(), static.Scope(), static.Program()
        with static.program_guard(self.program, startup), lode.utils.unique_name.guard():
            lode.seed(5)
            self.fetches = build()
        self.executor = static.Executor(place, threads=1)
        self.executor.run(startup, scope=self.scope)

    def step(self, step, program=None):
        feed = own_feed(step)
        values = self.executor.run(program or self.program, feed, self.fetches, scope=self.scope)
        return [value.item() for value in values]

    def save(self, prefix):
        with static.scope_guard(self.scope):
            static.save(self.program, prefix)

    def load(self, prefix):
        with static.scope_guard(self.scope):
            static.load(self.program, prefix)


def train(folder):
    report = {}
    for name, build in [*MODELS.items(), ("emulated", click)]:
        trainer = Trainer(build, lode.CUDAPlace(0) if name == "emulated" else None)
        report[name] = [trainer.step(step) for step in range(len(BATCHES))]
        if name != "late":
            report[name].append(trainer.step(0, trainer.program.clone(for_test=True)))
        trainer.save(folder / name)
    report["rows"] = len(np.array(trainer.scope.find_var("table").get_tensor()))
    return report


def peak_bytes():
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def large(folder):
    """Starts, saves and loads a table, and two moments, of 32 MB each."""
    before = peak_bytes()
    trainer = Trainer(lambda: click(500_000, 16))
    if (folder / "large.lodeckpt").exists():
        trainer.load(folder / "large")
    sent = _core.bytes_sent()
    loss = trainer.step(0)[0]
    sent = _core.bytes_sent() - sent
    trainer.save(folder / "large")
    return {"loss": loss, "sent": sent, "peak": peak_bytes() - before}


def full_disk(folder):
    trainer = Trainer(click)
    trainer.save(folder / "model")
    trainer.step(0)
    if distributed.get_rank() == 1:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, hard))
    try:
        trainer.save(folder / "model")
    except Exception as error:
        return str(error)
    finally:
        if distributed.get_rank() == 1:
            resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))


def dies(folder):
    trainer = Trainer(click)
    trainer.save(folder / "model")
    trainer.step(0)
    if distributed.get_rank() == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    trainer.save(folder / "model")


def raises(folder):
    trainer = Trainer(click)
    if distributed.get_rank() == 1:
        raise ValueError("this rank's data is unreadable")
    trainer.step(0)


if __name__ == "__main__":
    if "OMPI_COMM_WORLD_SIZE" in os.environ:
        distributed.init_parallel_env()
    else:
        assert "libmpi" not in Path("/proc/self/maps").read_text()
    job, folder = globals()[sys.argv[1]], Path(sys.argv[2])
    (folder / f"rank{distributed.get_rank()}.json").write_text(json.dumps(job(folder)))
