"""A click model on a keyed table, for the tests of those. As a script, what each rank runs."""

import json
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import lode
from lode import distributed, static, tables
from lode.nn import functional, initializer

WIDTH = 5
# Spread over all 64 bits, with both extremes. The first is for padding.
KEYS = np.array(
    [0, -1, -(2**63), 2**63 - 1, *np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 196)]
)


def ragged(sequences):
    values = np.array([key for each in sequences for key in each], np.int64).reshape(-1, 1)
    tensor = lode.Tensor()
    tensor.set(values)
    tensor.set_recursive_sequence_lengths([[len(each) for each in sequences]])
    return tensor


def batch(step, keys=KEYS, size=12, rank=0, ranks=1):
    """Low positions in `keys` are the more frequent."""
    random = np.random.default_rng(step)
    own = slice(size * rank // ranks, size * (rank + 1) // ranks)
    feeds = {}
    for name in "ab":
        lengths = random.integers(0, 4, size)
        drawn = [keys[(random.random(n) ** 3 * len(keys)).astype(int)] for n in lengths]
        feeds[name] = ragged(drawn[own])
    feeds["click"] = random.integers(0, 2, (size, 1)).astype(np.float32)[own]
    return feeds


class Clicks:
    """With `fixed`, the table is an ordinary sparse one of that many rows."""

    def __init__(self, optimizer=None, seed=3, fixed=0, place=None, optimize=True, **options):
        self.program, self.scope, startup = static.Program(), static.Scope(), static.Program()
        with self.entered(), static.program_guard(self.program, startup):
            lode.seed(seed)
            self.ids = [static.data(name, [-1, 1], "int64", lod_level=1) for name in "ab"]
            click = static.data("click", [-1, 1])
            attr = lode.ParamAttr("table", initializer.Normal(0, 0.5))
            lookup = self._fixed if fixed else static.nn.sparse_embedding
            size = [fixed or 10, WIDTH]
            rows = [lookup(ids, size, 0, param_attr=attr, **options) for ids in self.ids]
            pooled = lode.concat([static.nn.sequence_pool(each, "sum") for each in rows], 1)
            self.logit = static.nn.fc(static.nn.fc(pooled, 4, activation="tanh"), 1)
            self.loss = functional.binary_cross_entropy_with_logits(self.logit, click)
            (optimizer or lode.optimizer.Adam(0.05, lazy_mode=True)).minimize(self.loss)
            self.test = self.program.clone(for_test=True)
            self.executor = static.Executor(place, optimize=optimize)
            self.executor.run(startup)

    @staticmethod
    def _fixed(ids, size, padding, param_attr):
        rows = static.nn.embedding(ids, size, True, padding_idx=padding, param_attr=param_attr)
        return lode.reshape(rows, [-1, WIDTH])

    @contextmanager
    def entered(self):
        with static.scope_guard(self.scope), lode.utils.unique_name.guard():
            yield

    def run(self, feeds):
        return float(self.executor.run(self.program, feeds, [self.loss], scope=self.scope)[0])

    def train(self, steps, **options):
        share = {"rank": distributed.get_rank(), "ranks": distributed.get_world_size()}
        return [self.run(batch(step, **share, **options)) for step in steps]

    def predict(self, feeds):
        return self.executor.run(self.test, feeds, [self.logit], scope=self.scope)[0]

    def rows(self):
        return tables.rows("table", self.scope)

    def save(self, prefix):
        with self.entered():
            static.save(self.program, prefix)

    def load(self, prefix, **options):
        with self.entered():
            static.load(self.program, prefix, **options)

    def export(self, prefix, rows=None):
        with self.entered():
            static.save_inference_model(
                prefix, self.ids, [self.logit], self.executor, self.program, table_rows=rows
            )

    def delta(self, path, since):
        return tables.save_delta(path, since, self.scope)


def variants():
    optimizer, clip = lode.optimizer, lode.nn.ClipGradByGlobalNorm(0.1)
    clicked = distributed.ShowClickEntry("click", "click", threshold=1.5)
    return {
        "plain": {},
        "decayed": {"optimizer": optimizer.Adagrad(0.1, weight_decay=0.1, grad_clip=clip)},
        "counted": {
            "entry": distributed.CountFilterEntry(3),
            "optimizer": optimizer.Ftrl(0.1, l1=1e-4),
        },
        "drawn": {"entry": distributed.ProbabilityEntry(0.4)},
        # All its first logits are zero, so Adam would magnify a gradient that is only rounding.
        "clicked": {"entry": clicked, "optimizer": optimizer.SGD(0.5)},
    }


def train(folder):
    """The ranks are seeded differently, and must all go by the first one's seed."""
    losses = {}
    for name, options in variants().items():
        model = Clicks(seed=3 + distributed.get_rank(), **options)
        losses[name] = model.train(range(6))
        model.save(folder / name)
    fixed = Clicks(lode.optimizer.RowwiseAdagrad(0.1), fixed=len(KEYS))
    losses["fixed"] = fixed.train(range(6), keys=np.arange(len(KEYS)))
    capped = Clicks(max_rows=20)
    capped.train(range(6))
    capped.save(folder / "capped")
    return {"losses": losses, "rows": tables.stats("table", model.scope).rows}


def resume(folder):
    capped = Clicks(max_rows=20)
    capped.load(folder / "capped")
    capped.train(range(6, 9))
    capped.save(folder / "capped-later")
    try:
        capped.export(folder / "share")
    except ValueError as error:
        refusal = str(error)
    model = Clicks(**variants()["counted"])
    model.load(folder / "counted")
    return {"losses": model.train(range(6, 9)), "refusal": refusal}


if __name__ == "__main__":
    if "OMPI_COMM_WORLD_SIZE" in os.environ:
        distributed.init_parallel_env()
    job, folder = globals()[sys.argv[1]], Path(sys.argv[2])
    (folder / f"rank{distributed.get_rank()}.json").write_text(json.dumps(job(folder)))
