"""What a table of single calls cannot hold to Paddle: edges, caches, chance and groups."""

import numpy as np
import pytest

import lode
from lode import nn, optimizer, static
from lode.nn import functional as F

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3, 5))
EXTREMES = np.array([0, 1e-45, -1e-38, 0.5, 1 - 2**-24, 8, 2**24 - 1, 3.4e38, np.inf], "float32")
COUNTS = {"fweights": np.array([1, 2, 1, 3, 1]), "aweights": np.array([0.5, 1, 2, 1, 1])}


@pytest.mark.parametrize(
    ("values", "function", "expected"),
    [
        (EXTREMES, lambda x: lode.stack(lode.frexp(x)), np.frexp(EXTREMES)),
        (EXTREMES, lambda x: lode.logaddexp(-x, -x), np.logaddexp(-EXTREMES, -EXTREMES)),
        (EXTREMES, lambda x: lode.hypot(x / 2, x / 2), np.hypot(EXTREMES / 2, EXTREMES / 2)),
        (EXTREMES, lode.nan_to_num, np.nan_to_num(EXTREMES)),
        (EXTREMES, lambda x: x.quantile([0, 1]), [-1e-38, np.inf]),
        (X, lambda x: x.median(0), np.median(X, 0)),
        (X, lambda x: (x * np.nan).nanquantile(0.5, 1), [np.nan] * 3),
        (X, lambda x: x.unflatten(0, [-1, 1]), X[:, None]),
        (X, lambda x: x.norm(0, [0, 1]), 15),
        (np.array([12, 0, -9]), lambda x: x.gcd(x[:1] + 6), [6, 18, 9]),
        (
            X,
            lambda x: lode.linalg.cov(x, **{k: lode.assign(v) for k, v in COUNTS.items()}),
            np.cov(X, **COUNTS),
        ),
    ],
)
def test_edges_and_unknown_sizes(run, values, function, expected):
    got = run(function(static.data("x", [None, *values.shape[1:]], values.dtype)), x=values)
    np.testing.assert_allclose(got, expected, rtol=1e-6)


def test_questions_that_need_no_run(graph):
    x, ids = static.data("x", [1]), static.data("ids", [1], "int64")
    assert [lode.is_tensor(x), lode.is_floating_point(x), ids.is_integer()] == [True] * 3
    assert [lode.is_tensor(X), lode.is_complex(x), x.is_integer()] == [False] * 3
    assert lode.broadcast_shape([-1, -1, 1], [4, 3]) == [-1, 4, 3]
    assert (lode.iinfo(lode.int8).max, lode.finfo("float32").bits) == (127, 32)


def test_an_underscored_name_warns_that_its_input_stays(run):
    x = static.data("x", [1])
    with pytest.warns(UserWarning, match="abs_ is abs"):
        y = x.abs_()
    assert run(x + y, x=np.array([-2], "float32")) == 0


def test_take_refuses_an_index_that_is_outside_on_either_side(run):
    taken = lode.take(lode.assign(X), static.data("at", [1], "int64"))
    for at in (15, -16):
        with pytest.raises(ValueError, match=str(at)):
            run(taken, at=np.array([at]))


def test_alpha_dropout_keeps_the_moments_and_is_off_in_a_test_clone(run):
    y = nn.AlphaDropout(0.3)(static.data("x", [None], "float64"))
    feed = {"x": RANDOM.normal(size=40_000)}
    dropped = run(y, **feed)
    assert np.unique(dropped, return_counts=True)[1].max() == pytest.approx(12_000, rel=0.03)
    assert (dropped.mean(), dropped.var()) == pytest.approx((0, 1), abs=0.03)
    clone = static.default_main_program().clone(for_test=True)
    np.testing.assert_allclose(static.Executor().run(clone, feed, [y])[0], feed["x"], rtol=1e-6)


def test_a_decoder_with_a_cache_gives_step_by_step_what_it_gives_at_once(run):
    model = nn.Transformer(8, 2, 1, 2, 16, 0.0)
    memory, target = static.data("memory", [None, None, 8]), static.data("target", [None, 4, 8])
    whole = model.decoder(target, memory, model.generate_square_subsequent_mask(4))
    steps = lode.create_array("float32")

    def step(time, cache):
        out, cache = model.decoder(lode.gather(target, time, 1), None, cache=cache)
        lode.array_write(out, time, steps)
        return [time + 1, cache]

    start = [lode.zeros([1], "int64"), model.decoder.gen_cache(memory)]
    static.nn.while_loop(lambda time, _: time < 4, step, start)
    feeds = {"memory": RANDOM.normal(size=(2, 3, 8)), "target": RANDOM.normal(size=(2, 4, 8))}
    feeds = {name: values.astype("float32") for name, values in feeds.items()}
    np.testing.assert_allclose(*run(whole, lode.concat(steps, 1), **feeds), atol=1e-5)


def test_a_causal_query_is_aligned_with_the_last_keys(run):
    x = lode.assign(RANDOM.normal(size=(1, 4, 2, 3)))
    whole, last = (F.scaled_dot_product_attention(q, x, x, is_causal=True) for q in (x, x[:, 2:]))
    np.testing.assert_allclose(*run(whole[:, 2:], last))


def test_a_layer_dict_owns_its_layers(graph):
    layers = nn.LayerDict({"a": nn.Linear(1, 1)})
    layers.update([("b", nn.Linear(1, 1, bias_attr=False))])
    layers.pop("a")
    assert list(layers.state_dict()) == ["b.weight"]
    assert len({layers, nn.LayerDict(layers)}) == 2


def test_each_parameter_group_has_its_own_settings(run):
    a, b, c = (
        lode.create_parameter([1], "float32", attr=nn.initializer.Constant(1)) for _ in range(3)
    )
    groups = [
        {"params": [a]},
        {"params": [b], "learning_rate": 0.5, "weight_decay": 2.0, "use_nesterov": True},
        {"params": c, "grad_clip": nn.ClipGradByGlobalNorm(1)},
    ]
    optimizer.Momentum(0.1, 0.5, groups).minimize(((a + b + c) * 4).sum())
    run()
    got = [np.asarray(each.get_value()).item() for each in (a, b, c)]
    assert got == pytest.approx([1 - 0.1 * 4, 1 - 0.05 * 6 * 1.5, 1 - 0.1])
    with pytest.raises(ValueError, match="two parameter groups"):
        optimizer.SGD(parameters=[{"params": [a]}, {"params": [a, b]}])
    with pytest.raises(TypeError, match="beta1"):
        optimizer.SGD(parameters=[{"params": [a], "beta1": 0.5}])


def test_a_rule_with_no_sparse_form_refuses_a_keyed_table(graph):
    rows = static.nn.sparse_embedding(static.data("ids", [None, 1], "int64"), [9, 2])
    with pytest.raises(ValueError, match="Lamb cannot train the keyed table"):
        optimizer.Lamb().minimize(rows.sum())
