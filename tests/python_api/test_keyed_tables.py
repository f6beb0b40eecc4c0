import json
import sys

import keyed_job
import numpy as np
import pytest
from keyed_job import KEYS, Clicks, batch, ragged
from test_distributed import launch

import lode
from lode import distributed, optimizer, static, tables
from lode.nn import initializer

ROW_NUMBERS = np.arange(len(KEYS))


def assert_same_rows(got, expected, **tolerance):
    np.testing.assert_array_equal(got[0], expected[0])
    np.testing.assert_allclose(got[1], expected[1], **(tolerance or {"rtol": 0}))


def keys_in(feeds):
    return [key for name in "ab" for key in np.asarray(feeds[name]).ravel().tolist() if key]


class Lookups:
    """Each step subtracts from a row the number of times that it is looked up, times the rate."""

    def __init__(self, rate=0.0, fill=None, threads=None, max_memory=None, width=3, **options):
        lode.seed(7)
        ids = static.data("ids", [-1, 1], "int64", lod_level=1)
        attr = lode.ParamAttr("table", fill or initializer.Uniform(1, 2))
        self.rows = static.nn.sparse_embedding(ids, [2, width], param_attr=attr, **options)
        optimizer.SGD(rate).minimize(lode.sum(self.rows))
        self.executor = static.Executor(threads=threads, max_memory=max_memory)
        self.executor.run(static.default_startup_program())

    def step(self, *sequences, program=None, **feeds):
        return self.executor.run(program, {"ids": ragged(sequences), **feeds}, [self.rows])[0]


def held():
    return tables.rows("table")[0].tolist()


RULES = {
    "sgd": lambda **more: optimizer.SGD(0.3, **more),
    "adagrad": lambda **more: optimizer.Adagrad(0.1, initial_accumulator_value=0.1, **more),
    "rowwise": lambda **more: optimizer.RowwiseAdagrad(0.1, initial_accumulator_value=0.1, **more),
    "adam": lambda **more: optimizer.Adam(0.05, lazy_mode=True, **more),
    "adamw": lambda **more: optimizer.AdamW(0.05, weight_decay=0.2, lazy_mode=True, **more),
    "ftrl": lambda **more: optimizer.Ftrl(0.3, l1=0.002, l2=0.01, **more),
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("place", ["cpu", "gpu"])
def test_a_keyed_table_trains_as_a_fixed_one_with_the_same_rows(rule, place):
    clip = lode.nn.ClipGradByGlobalNorm(0.2)
    fixed = Clicks(RULES[rule](grad_clip=clip), fixed=len(KEYS))
    keyed = Clicks(RULES[rule](grad_clip=clip), place=place)
    for parameter in fixed.program.all_parameters():
        values = np.array(fixed.scope.find_var(parameter.name).get_tensor())
        if parameter.name == "table":
            tables.set_rows("table", KEYS, values, keyed.scope)
        else:
            keyed.scope.find_var(parameter.name).get_tensor().set(values)
    expected = fixed.train(range(8), keys=ROW_NUMBERS)
    np.testing.assert_allclose(keyed.train(range(8)), expected, rtol=1e-5)
    order, table = np.argsort(KEYS), np.array(fixed.scope.find_var("table").get_tensor())
    assert_same_rows(keyed.rows(), (KEYS[order], table[order]), atol=1e-5)


@pytest.mark.usefixtures("graph")
def test_momentum_and_decay_change_only_the_rows_that_are_used():
    ids = static.data("ids", [-1], "int64")
    attr = lode.ParamAttr("table", initializer.Constant(1))
    rows = static.nn.sparse_embedding(ids, [1, 2], param_attr=attr)
    optimizer.Momentum(0.5, 0.5, weight_decay=0.5).minimize(lode.sum(rows))
    executor = static.Executor()
    executor.run(static.default_startup_program())
    for step in ([4, 0], [4]):
        executor.run(feed={"ids": np.array(step)})
    # The velocity is 1 + 0.5 * 1, and then 0.5 * 1.5 + 1 + 0.5 * 0.25.
    assert_same_rows(tables.rows("table"), ([0, 4], [[0.25] * 2, [-0.6875] * 2]))


@pytest.mark.usefixtures("graph")
def test_a_row_starts_as_its_lookup_showed_whatever_the_order_or_threads():
    keys = np.random.default_rng(1).integers(-(2**63), 2**63 - 1, 20_000)
    shown = Lookups(threads=2).step(keys)
    first = tables.rows("table")
    assert_same_rows(first, (np.sort(keys), shown[np.argsort(keys)]))
    assert 1 <= shown.min() < 1.001 and 1.999 < shown.max() <= 2
    assert np.abs(np.corrcoef(shown.T) - np.eye(3)).max() < 0.03
    with static.program_guard(static.Program(), static.Program()):
        model = Lookups(threads=1)
        assert tables.stats("table").rows == 0
        for part in np.array_split(keys[::-1], 7):
            model.step(part)
    assert_same_rows(tables.rows("table"), first)
    one, other = Clicks(optimizer.SGD(0.0), seed=1), Clicks(optimizer.SGD(0.0), seed=2)
    assert one.train([0]) != other.train([0])
    assert not np.any(one.rows()[1] == other.rows()[1])


@pytest.mark.usefixtures("graph")
@pytest.mark.parametrize(
    "fill, deviation", [(initializer.Normal, 2), (initializer.TruncatedNormal, 2 * 0.8796)]
)
def test_first_values_have_their_distribution(fill, deviation):
    values = Lookups(fill=fill(5, 2)).step(range(10_000))
    assert (values.mean(), values.std()) == pytest.approx((5, deviation), abs=0.04)


@pytest.mark.usefixtures("graph")
def test_only_training_adds_keys_and_an_unknown_one_otherwise_gives_zeros():
    model = Lookups(rate=1.0, padding_idx=9)
    first = model.step([5, -1, 9], [5])
    assert held() == [-1, 5] and not first[2].any()
    test = static.default_main_program().clone(for_test=True)
    got = model.step([5, 6], program=test)
    np.testing.assert_allclose(got, [first[0] - 2, [0, 0, 0]], atol=1e-6)
    with static.program_guard(static.Program(), static.Program()):
        ids = static.data("ids", [-1, 2], "int32")
        rows = static.nn.sparse_embedding(ids, [2, 3], param_attr="table")
        again = model.executor.run(feed={"ids": np.array([[5, 6]], np.int32)}, fetch_list=[rows])
    np.testing.assert_array_equal(again[0], [got])
    assert held() == [-1, 5]


@pytest.mark.usefixtures("graph")
def test_a_lookup_with_is_test_neither_adds_nor_trains():
    ids = static.data("others", [-1, 1], "int64")
    attr = lode.ParamAttr("table", initializer.Constant(1))
    frozen = static.nn.sparse_embedding(ids, [2, 3], is_test=True, param_attr=attr)
    model = Lookups(rate=1.0)
    feeds = {"ids": ragged([[1]]), "others": np.array([[1], [2]])}
    assert not model.executor.run(feed=feeds, fetch_list=[frozen])[0].any()
    assert held() == [1]


@pytest.mark.usefixtures("graph")
def test_two_updates_in_one_step_share_a_new_row():
    ids = static.data("ids", [-1], "int64")
    attr = lode.ParamAttr("table", initializer.Constant(0))
    loss = lode.sum(static.nn.sparse_embedding(ids, [1, 1], param_attr=attr))
    gradients = static.append_backward(loss)
    for rate in (1.0, 2.0):
        optimizer.SGD(rate).apply_gradients(gradients)
    executor = static.Executor()
    executor.run(static.default_startup_program())
    executor.run(feed={"ids": np.array([8, 9, 8])})
    assert_same_rows(tables.rows("table"), ([8, 9], [[-6], [-3]]))


@pytest.mark.usefixtures("graph")
def test_a_count_filter_counts_every_use():
    model = Lookups(entry=distributed.CountFilterEntry(3))
    assert not model.step([1, 2, 1], [1, 3]).any()
    assert held() == [1] and tables.stats("table").waiting == 2
    assert model.step([1, 2]).any(axis=1).tolist() == [True, False]
    model.step([2, 3])
    assert held() == [1, 2] and tables.stats("table").waiting == 1


@pytest.mark.usefixtures("graph")
def test_a_probability_admits_its_share_in_each_step():
    model = Lookups(entry=distributed.ProbabilityEntry(0.25))
    shown = model.step(range(8000))
    assert held() == np.flatnonzero(shown[:, 0]).tolist()
    assert len(held()) == pytest.approx(2000, rel=0.07)
    model.step(range(8000))
    assert len(held()) == pytest.approx(3500, rel=0.05)


@pytest.mark.usefixtures("graph")
def test_shows_and_clicks_add_up_to_a_score():
    static.data("show", [-1, 1], "int64"), static.data("click", [-1, 1])
    model = Lookups(entry=distributed.ShowClickEntry("show", "click", threshold=1.25))
    counts = {"show": np.array([[1], [5], [2]]), "click": np.array([[1], [0], [0]], np.float32)}
    model.step([1, 2], [2, 3], [3], **counts)  # The scores are 1, 1.5 and 0.7.
    assert held() == [2]
    model.step([], [], [1, 3, 1], **counts)
    assert held() == [1, 2]
    with pytest.raises(ValueError, match="of 1 examples, but there are 3 shows"):
        model.step([7], **counts)
    with pytest.raises(ValueError, match="example 0 is not a finite number"):
        model.step([7], show=np.array([[1]]), click=np.array([[np.nan]], np.float32))


@pytest.mark.usefixtures("graph")
def test_thirty_shows_are_worth_exactly_three_clicks():
    static.data("show", [-1, 1]), static.data("click", [-1, 1])
    model = Lookups(entry=distributed.ShowClickEntry("show", "click", threshold=3))
    for _ in range(30):
        assert held() == []
        model.step([7], show=[[1.0]], click=[[0.0]])
    assert held() == [7]


@pytest.mark.parametrize("cap", [1, 7, 60])
def test_a_cap_evicts_the_least_recently_used(cap):
    model, used = Clicks(max_rows=cap), {}
    for step in range(40):
        model.train([step])
        used |= dict.fromkeys(keys_in(batch(step)), step)
        used = dict(sorted(used.items(), key=lambda item: item[::-1])[-cap:])
        assert model.rows()[0].tolist() == sorted(used)


@pytest.mark.usefixtures("graph")
def test_a_cap_on_bytes_covers_the_keys_that_wait():
    model = Lookups(max_bytes=100_000, entry=distributed.CountFilterEntry(2))
    for start in range(0, 20_000, 500):
        model.step(range(start, start + 500), range(start, start + 250))
        assert tables.stats("table").bytes <= 100_000
    assert tables.stats("table")[:2] == (1250, 1250)


@pytest.mark.usefixtures("graph")
def test_past_the_memory_limit_a_step_fails_and_adds_nothing():
    model = Lookups(rate=1.0, max_memory=1_000_000, width=16)
    with pytest.raises(MemoryError, match=r"keyed table 'table' has \d+ rows.*max_rows"):
        for start in range(0, 20_000, 100):
            before = tables.rows("table")
            model.step([0], range(start, start + 100))
    assert len(before[0]) > 8000
    assert_same_rows(tables.rows("table"), before)
    model.step([0])
    assert tables.rows("table")[1][0, 0] == pytest.approx(before[1][0, 0] - 1)


@pytest.mark.parametrize("name", [*keyed_job.variants(), "capped"])
def test_a_resumed_run_is_the_unbroken_one_bit_for_bit(name, tmp_path):
    def build(seed):
        capped = {"max_rows": 15, "entry": distributed.CountFilterEntry(2)}
        return Clicks(seed=seed, **keyed_job.variants().get(name, capped))

    unbroken, resumed = build(1), build(2)
    unbroken.train(range(7))
    unbroken.save(tmp_path / "half")
    resumed.load(tmp_path / "half")
    assert resumed.train(range(7, 20)) == unbroken.train(range(7, 20))
    for model, prefix in [(unbroken, "one"), (resumed, "other")]:
        model.save(tmp_path / prefix)
    files = [next(tmp_path.glob(f"{prefix}.lodeckpt-*")) for prefix in ("one", "other")]
    assert files[0].read_bytes() == files[1].read_bytes()


def test_the_reference_path_trains_alike():
    fast, plain = Clicks(), Clicks(optimize=False)
    np.testing.assert_allclose(plain.train(range(5)), fast.train(range(5)), rtol=1e-5)
    assert_same_rows(plain.rows(), fast.rows(), atol=1e-5)


def test_a_checkpoint_serves_another_optimizer_only_without_its_state(tmp_path):
    first, second = Clicks(), Clicks(optimizer.Adagrad(0.1))
    first.train(range(3))
    first.save(tmp_path / "adam")
    with second.entered():
        state = static.load_program_state(tmp_path / "adam", ["table"])
        static.set_program_state(second.program, state)
    assert_same_rows(state["table"].rows(), first.rows())
    with pytest.raises(ValueError, match=r"another optimizer.*weights_only"):
        second.train([3])
    second.load(tmp_path / "adam", weights_only=True)
    assert second.train([3]) == first.train([3])


def test_a_damaged_checkpoint_leaves_the_table_as_it_was(tmp_path):
    model = Clicks()
    model.train(range(3))
    model.save(tmp_path / "model")
    model.train([3])
    before, data = model.rows(), next(tmp_path.glob("model.lodeckpt-*"))
    good = data.read_bytes()
    for position in range(0, len(good), 13):
        data.write_bytes(good[:position] + bytes([good[position] ^ 0x81]) + good[position + 1 :])
        with pytest.raises(RuntimeError, match="damaged"):
            model.load(tmp_path / "model")
    assert_same_rows(model.rows(), before)


@pytest.mark.usefixtures("graph")
def test_misuse_is_explained():
    ids = static.data("ids", [-1, 1], "int64", lod_level=1)
    with pytest.raises(ValueError, match="cannot fill rows that are yet to come"):
        static.nn.sparse_embedding(ids, [2, 1], param_attr=initializer.Assign([[1.0], [2.0]]))
    with pytest.raises(ValueError, match="must be positive"):
        static.nn.sparse_embedding(ids, [2, 1], max_rows=0)
    rows = static.nn.sparse_embedding(ids, [2, 3], param_attr="table")
    executor, feeds = static.Executor(), {"ids": ragged([[1]])}
    executor.run(static.default_startup_program())
    with pytest.raises(ValueError, match="cannot fetch 'table', which is a keyed table"):
        executor.run(feed=feeds, fetch_list=["table"])
    with pytest.raises(ValueError, match="needs a row of 3"):
        tables.set_rows("table", [1, 2], np.ones((2, 4)))
    tables.set_rows("table", [2**64 - 1, -2], np.ones((2, 3)))
    assert held() == [-2, -1]
    static.global_scope().var("table").get_tensor().set(np.ones((0, 3), np.float32))
    with pytest.raises(ValueError, match="ordinary tensor in place of a keyed table"):
        executor.run(feed=feeds, fetch_list=[rows])
    capped = static.nn.sparse_embedding(ids, [2, 3], param_attr="table", max_rows=5)
    with pytest.raises(ValueError, match="its lookups differ"):
        optimizer.SGD().minimize(lode.sum(rows + capped))
    total = lode.sum(static.default_main_program().global_block().var("table"))
    with pytest.raises(ValueError, match="reads 'table', which is a keyed table"):
        executor.run(feed=feeds, fetch_list=[total])


@pytest.mark.parametrize(
    "rule, remedy",
    [
        ("Adam()", "set lazy_mode"),
        ("Momentum()", "use SGD, Adagrad"),
        ("SGD(weight_decay=0.1)", "a decay of 0"),
        ("Adam(lazy_mode=True)", None),
    ],
)
def test_a_setting_that_updates_every_row_of_a_sparse_table_is_named_once(python, rule, remedy):
    said = python(f"""
import lode
from lode import static
for _ in range(2):
    with static.program_guard(static.Program(), static.Program()):
        ids = static.data("ids", [-1], "int64")
        rows = static.nn.embedding(ids, [50_000, 4], True, param_attr="table")
        lode.optimizer.{rule}.minimize(lode.sum(rows))
""").stderr
    assert said.count("all 50000 rows of the sparse table 'table'") == bool(remedy)
    assert (remedy or "") in said


def run_job(ranks, name, folder):
    folder.mkdir(exist_ok=True)
    launch(ranks, sys.executable, "-B", keyed_job.__file__, name, folder)
    return [json.loads((folder / f"rank{r}.json").read_text()) for r in range(ranks or 1)]


def saved_rows(prefix):
    return static.load_program_state(prefix, ["table"])["table"].rows()


def test_ranks_share_out_the_keys_and_train_as_one_process_does(tmp_path):
    alone, job = tmp_path / "alone", tmp_path / "job"
    (expected,) = run_job(0, "train", alone)
    reports = run_job(2, "train", job)
    for name, losses in expected["losses"].items():
        np.testing.assert_allclose(reports[1]["losses"][name], losses, rtol=2e-5, err_msg=name)
    for name in keyed_job.variants():
        assert_same_rows(saved_rows(job / name), saved_rows(alone / name), atol=2e-5)
    shares = [report["rows"] for report in reports]
    assert min(shares) > 0 and sum(shares) == expected["rows"]
    assert len(saved_rows(job / "capped")[0]) == 20

    resumed = run_job(3, "resume", job)[2]
    model = Clicks(**keyed_job.variants()["counted"])
    model.load(alone / "counted")
    np.testing.assert_allclose(resumed["losses"], model.train(range(6, 9)), rtol=2e-5)
    assert "only a share" in resumed["refusal"]

    # Two ranks and then three have evicted, each from its own share.
    capped, served = Clicks(max_rows=20), static.Scope()
    capped.load(job / "capped")
    capped.export(job / "model")
    capped.load(job / "capped-later")
    capped.delta(job / "delta", since=job / "capped")
    with static.scope_guard(served):
        static.load_inference_model(job / "model", capped.executor)
        tables.apply_delta(job / "delta")
        assert_same_rows(tables.rows("table"), capped.rows())
