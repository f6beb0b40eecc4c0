"""Builds and runs a line of calls.txt with Lode or with Paddle, and sums up what it gives."""

import itertools
import re
from collections import Counter
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
DIGESTS = HERE / "digests.tsv"


def all_calls():
    for line in (HERE / "calls.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            parts = re.split(r"\{([^{} ]*\|[^{} ]*)\}", line)
            choices = [part.split("|") if i % 2 else [part] for i, part in enumerate(parts)]
            yield from map("".join, itertools.product(*choices))


def named_inputs():
    random = np.random.RandomState(0)
    shapes = {"x": [4, 6], "y": [4, 6], "v": [6], "w": [6, 3], "t": [2, 4, 6]}
    shapes |= {"img": [2, 4, 6, 6], "vol": [2, 2, 4, 4, 4], "sq": [2, 3, 3]}
    made = {name: random.normal(size=shape) for name, shape in shapes.items()}
    made["sq"] = made["sq"] @ made["sq"].swapaxes(1, 2) + np.eye(3)
    made["u"] = random.uniform(0.1, 0.9, [4, 6])
    made["gaps"] = np.where(np.eye(4, 6, -1), np.nan, made["x"])
    made["odd"] = np.where(abs(made["x"]) > 1.5, made["x"] * np.inf, made["gaps"])
    made["boxes"] = np.array([[0, 0, 3, 4], [1, 1, 3, 5], [2, 0, 5, 2], [1, 1, 5, 5]])
    made = {name: values.astype("float32") for name, values in made.items()}
    made |= {"n": random.randint(0, 9, [4, 6]), "m": random.randint(1, 7, [4, 6])}
    made |= {"i": np.array([1, 3, 0]), "lab": np.array([5, 0, 2, 2]), "b": made["x"] > 0}
    made |= {"rows": made["w"], "words": random.randint(0, 3, [6, 1])}
    return made | {"col": made["lab"][:, None]}


INPUTS = named_inputs()
RAGGED = {"rows", "words"}


def as_fed(api, feeds):
    create = api.base.create_lod_tensor if hasattr(api, "base") else api.create_lod_tensor
    return {
        name: create(values, [[2, 1, 3]], api.CPUPlace()) if name in RAGGED else values
        for name, values in feeds.items()
    }


class Names(dict):
    """What a line can name. Each input becomes a feed when it is first used."""

    def __init__(self, api):
        functions = {name: getattr(api, name) for name in api.__all__ if hasattr(api, name)}
        super().__init__({name: f for name, f in functions.items() if name not in INPUTS})
        self.update(api=api, nn=api.nn, F=api.nn.functional, S=api.static.nn, V=api.vision.ops)
        self.update(linalg=api.linalg, opt=api.optimizer, p=self.p, k=self.k)
        self.update(drawn=self.drawn, tested=self.tested, trained=self.trained)
        self.api, self.feeds, self.variables, self.steps = api, {}, [], 1

    def feed(self, name, values, shape):
        self.feeds[name] = values
        self.variables.append(
            self.api.static.data(name, shape, values.dtype.name, int(name in RAGGED))
        )
        return self.variables[-1]

    def __missing__(self, name):
        """The first size of all but the weights and indices is unknown while building."""
        first, *others = INPUTS[name].shape
        self[name] = self.feed(name, INPUTS[name], [first if name in {*"vwi"} else -1, *others])
        return self[name]

    def p(self, *shape):
        """A feed whose shape is known."""
        values = np.random.RandomState(len(self.feeds) + 1).normal(size=shape).astype("float32")
        return self.feed(f"p{len(self.feeds)}", values, list(shape))

    def k(self, numbers, dtype=None):
        values = np.array(numbers, dtype)
        values = values.astype("float32") if values.dtype == "float64" else values
        return self.feed(f"k{len(self.feeds)}", values, list(values.shape))

    def drawn(self, variable):
        """Keeps only the shape of random values."""
        return self.api.logical_or(variable == variable, variable != variable)

    def tested(self, layer):
        layer.eval()
        return layer

    def trained(self, optimizer):
        self.steps = 4
        loss = self.api.mean(self.api.square(self.api.nn.Linear(6, 6)(self["x"]) - self["y"]))
        optimizer.minimize(loss)
        return loss


def leaves(nest):
    if isinstance(nest, list | tuple):
        return [leaf for item in nest for leaf in leaves(item)]
    return [] if nest is None else [nest]


def run(api, call, export=None):
    """Gives the feeds and the results. A parameter's values follow from its shape and its turn."""
    static, names = api.static, Names(api)
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup), static.scope_guard(static.Scope()):
        results = leaves(eval(call, names))
        executor, seen = static.Executor(api.CPUPlace()), Counter()
        executor.run(startup)
        for parameter in main.global_block().all_parameters():
            if re.match(r"(simple_rnn|gru|lstm)_\d", parameter.name):
                continue  # Paddle's flat view of a recurrent layer's weights.
            shape = tuple(parameter.shape)
            seen[shape] += 1
            random = np.random.RandomState([seen[shape], *shape])
            values = random.uniform(0.2 if len(shape) == 1 else -1, 1, shape).astype("float32")
            if stored := static.global_scope().find_var(parameter.name):
                stored.get_tensor().set(values, api.CPUPlace())
        for _ in range(names.steps):
            got = executor.run(main, as_fed(api, names.feeds), results, return_numpy=False)
        if export and names.steps == 1:
            static.save_inference_model(export, names.variables, results, executor, program=main)
        return names.feeds, [np.array(each) for each in got]


def digest(result):
    """The dtype, the shape, and two sums under weights that differ for every element."""
    values = np.nan_to_num(result.astype("float64").ravel(), nan=7, posinf=11, neginf=-13)
    weighted = values * np.random.RandomState(0).uniform(-1, 1, values.size)
    sums = [float(f"{each:.7g}") for each in (weighted.sum(), np.linalg.norm(weighted))]
    return [result.dtype.name, list(result.shape), *sums]
