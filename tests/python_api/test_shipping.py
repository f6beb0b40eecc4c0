"""Exports of tables, serving them from disk, and deltas."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from keyed_job import KEYS, WIDTH, Clicks, batch, ragged

import lode
from lode import static, tables

LODE = Path(lode.__file__).parents[2] / "bin" / "lode"
ROW_NUMBERS = np.arange(len(KEYS))
FORMATS = ["float32", "float16", "int8"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def every_key(keys=KEYS):
    return {"a": ragged(keys[:, None]), "b": ragged(keys[::-1, None])}


def trained(steps=5, **options):
    model = Clicks(**options)
    model.train(range(steps), keys=ROW_NUMBERS if "fixed" in options else KEYS)
    return model


def served_rows(prefix, *deltas):
    with static.scope_guard(static.Scope()):
        static.load_inference_model(prefix, static.Executor())
        for delta in deltas:
            tables.apply_delta(delta)
        return tables.rows("table")


@pytest.mark.parametrize("rows, row_bytes", zip(FORMATS, [20, 10, 9], strict=True))
def test_an_export_holds_each_row_within_half_a_step_of_its_format(rows, row_bytes):
    model = trained()
    model.export("model", rows)
    (keys, exact), (served_keys, served) = model.rows(), served_rows("model")
    np.testing.assert_array_equal(served_keys, keys)
    if rows == "int8":
        assert np.all(np.abs(served - exact) <= np.abs(exact).max(1, keepdims=True) / 253.9)
    else:
        np.testing.assert_array_equal(served, exact.astype(rows))
    Clicks().export("empty", rows)
    grown = os.path.getsize("model.pdiparams") - os.path.getsize("empty.pdiparams")
    assert grown == len(keys) * (12 + row_bytes)
    assert lode.load("empty")(every_key()).std() < 1e-7
    tables.set_rows("table", keys, served, model.scope)
    np.testing.assert_allclose(
        lode.load("model")(every_key()), model.predict(every_key()), atol=1e-6
    )


@pytest.mark.parametrize("rows, value", [("float16", 1e5), ("int8", np.nan)])
def test_a_value_that_the_format_cannot_hold_is_refused(rows, value):
    model = Clicks()
    tables.set_rows("table", [77], np.full((1, WIDTH), value), model.scope)
    with pytest.raises(ValueError, match=f"key 77 .* too large for {rows}"):
        model.export("model", rows)
    assert not os.listdir()


def test_a_packed_fixed_table_still_refuses_an_id_outside_it():
    model = trained(fixed=len(KEYS))
    model.export("model", "float16")
    served, feeds = lode.load("model", map_tables=True), every_key(ROW_NUMBERS)
    np.testing.assert_allclose(served(feeds), model.predict(feeds), atol=5e-3)
    with pytest.raises(ValueError, match="id 200 at row 0 is outside the table's 200 rows"):
        served(a=[[200]], b=[[1]])


def test_a_table_beyond_the_limit_is_served_from_disk_whatever_becomes_of_its_file():
    model = trained()
    model.export("model")
    limit, expected = 1000, lode.load("model")(every_key())
    with pytest.raises(MemoryError, match="map_tables"):
        lode.load("model", max_weights_size=limit)
    with pytest.raises(MemoryError, match="max_weights_size"):
        lode.load("model", max_weights_size=100, map_tables=True)
    served = lode.load("model", max_weights_size=limit, map_tables=True)
    assert sorted(os.listdir()) == ["model.pdiparams", "model.pdmodel"]
    weights = Path("model.pdiparams")
    for contents in (b"\xff" * weights.stat().st_size, b""):
        weights.write_bytes(contents)
        np.testing.assert_array_equal(served(every_key()), expected)


@pytest.mark.parametrize("mapped", [False, True])
def test_any_damage_to_an_exported_table_is_found(mapped):
    trained(max_rows=12).export("model", "int8")
    weights = Path("model.pdiparams")
    good = weights.read_bytes()
    for position in range(good.index(b"LODETBL1"), len(good), 3):
        weights.write_bytes(good[:position] + bytes([good[position] ^ 8]) + good[position + 1 :])
        with pytest.raises((ValueError, RuntimeError), match="model.pdiparams"):
            lode.load("model", threads=1, map_tables=mapped)


def test_an_export_does_not_hide_the_checkpoint_of_its_name():
    model = trained()
    model.export("model", "int8")
    os.utime("model.pdmodel", (0, 0))
    model.save("model")
    for line in "export model other", "delta model 1.delta --since model.pdmodel":
        done = subprocess.run([LODE, *line.split()], capture_output=True, text=True, check=False)
        assert done.returncode == 1
        assert "could be the checkpoint model.lodeckpt or the model model.pdmodel" in done.stderr
    done = subprocess.run([LODE, "inspect", "model"], capture_output=True, text=True, check=True)
    assert "model.lodeckpt is newer" in done.stderr
    with pytest.raises(ValueError, match="prefix of a model"):
        tables.save_delta("model", since="model.pdmodel")


@pytest.mark.parametrize("rows", FORMATS)
@pytest.mark.parametrize("options", [{}, {"max_rows": 40}, {"fixed": len(KEYS)}], ids=str)
def test_a_chain_of_deltas_gives_what_a_new_export_would(rows, options):
    keys = ROW_NUMBERS if "fixed" in options else KEYS
    model = trained(12, **options)
    model.export("model", rows)
    served = [lode.load("model"), lode.load("model", map_tables=True)]
    since = "model"
    for step in range(12, 24):
        model.train([step], keys=keys, size=1 + step % 4)
        model.delta(f"{step}.delta", since)
        model.export("fresh", rows)
        expected = lode.load("fresh")(every_key(keys))
        for each in served:
            each.apply_delta(f"{step}.delta")
            np.testing.assert_array_equal(each(every_key(keys)), expected)
        model.save("checkpoint")
        since = [f"{step}.delta", "checkpoint", "fresh"][step % 3]
    deltas = [f"{step}.delta" for step in range(12, 24)]
    np.testing.assert_array_equal(served_rows("model", *deltas)[0], served_rows("fresh")[0])


@pytest.mark.parametrize("fixed", [0, 20_000])
def test_a_delta_holds_only_the_rows_that_changed(fixed):
    model = Clicks(fixed=fixed)
    if not fixed:
        tables.set_rows("table", np.arange(20_000), np.ones((20_000, WIDTH)), model.scope)
    model.export("model")
    assert model.delta("none.delta", "model")[:2] == (0, 0)
    model.run({"a": [[5]], "b": [[19_999, 5]], "click": [[1.0]]})
    stats = model.delta("two.delta", "model")
    assert stats == (2, 4, os.path.getsize("two.delta")) and stats.bytes < 700
    served = lode.load("model", updatable=True)
    served.apply_delta("two.delta")
    feeds = every_key(np.array([4, 5, 19_999]))
    np.testing.assert_allclose(served(feeds), model.predict(feeds), atol=1e-6)
    if fixed:
        with pytest.raises(RuntimeError, match="updatable=True"):
            lode.load("model").apply_delta("two.delta")


def test_a_checkpoint_that_serves_takes_a_delta():
    model = trained()
    model.save("checkpoint")
    served = lode.load("checkpoint", fetch=[model.logit.name])
    model.train([5])
    model.delta("delta", "checkpoint")
    served.apply_delta("delta")
    np.testing.assert_allclose(served(every_key()), model.predict(every_key()), atol=1e-6)


def test_a_delta_for_another_base_is_refused_and_changes_nothing():
    model, fork = trained(), trained()
    model.export("model")
    model.export("small", "int8")
    model.train([5])
    model.delta("first", "model")
    model.delta("in-int8", "small")
    model.train([6])
    model.delta("second", "first")
    fork.train([50])
    fork.export("fork")

    served = lode.load("model")
    before, good = served(every_key()), Path("first").read_bytes()
    Path("cut").write_bytes(good[:-9])
    Path("flipped").write_bytes(good[:200] + bytes([good[200] ^ 1]) + good[201:])
    for name, why in [
        ("second", "another base"),
        ("in-int8", "an export in int8"),
        ("cut", "damaged"),
        ("flipped", "damaged"),
        ("model.pdiparams", "a delta"),
    ]:
        with pytest.raises((RuntimeError, ValueError), match=f"{name}: .*{why}"):
            served.apply_delta(name)
        np.testing.assert_array_equal(served(every_key()), before)
    served.apply_delta("first")
    with pytest.raises(RuntimeError, match="had this delta already"):
        served.apply_delta("first")
    with pytest.raises(RuntimeError, match="another base"):
        lode.load("fork").apply_delta("second")
    with pytest.raises(ValueError, match="another run of training"):
        model.delta("third", "fork")
    with pytest.raises(ValueError, match="only at step 6"):
        fork.delta("third", "second")
    for name in ("model.pdiparams", "second"):
        with pytest.raises(ValueError, match="a name of its own"):
            model.delta(name, "second")


def test_a_model_exported_before_its_table_had_a_cap_refuses_a_delta_that_evicts():
    model, capped = trained(), Clicks(max_rows=5)
    model.export("model")
    model.save("checkpoint")
    capped.load("checkpoint")
    capped.train([5])
    capped.delta("delta", "model")
    with pytest.raises(ValueError, match="got a cap after"):
        lode.load("model").apply_delta("delta")


def test_each_call_sees_all_of_a_delta_or_none():
    model, since, feeds = trained(max_rows=50), "model", every_key()
    model.export("model")
    states = [lode.load("model")(feeds).tobytes()]
    for step in range(5, 25):
        model.train([step])
        model.delta(f"{step}.delta", since)
        since = f"{step}.delta"
        model.export("fresh")
        states.append(lode.load("fresh")(feeds).tobytes())
    served, done = lode.load("model"), Event()

    def call_until_done():
        seen = []
        while not done.is_set():
            seen.append(states.index(served(feeds).tobytes()))
        return seen

    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(call_until_done) for _ in range(3)]
        try:
            for step in range(5, 25):
                served.apply_delta(f"{step}.delta")
                assert served(feeds).tobytes() == states[step - 4]
        finally:
            done.set()
        assert all(caller.result() == sorted(caller.result()) for caller in callers)


def command(*arguments, status=0):
    done = subprocess.run([LODE, *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_the_command_exports_makes_deltas_and_applies_them():
    model = trained()
    model.save("old")
    model.train([5, 6])
    model.save("new")
    options = ["--fetch", model.logit.name, "--rows", "int8"]
    command("export", "old", "model", *options)
    command("export", "new", "fresh", *options)
    report = json.loads(command("delta", "new", "delta", "--since", "model", "--json"))
    used = {key for s in (5, 6) for n in "ab" for key in np.asarray(batch(s)[n]).ravel()}
    assert report["rows"] == len(used - {0})
    feeds = ["--feed", f"a={KEYS[:9, None].tolist()}", "--feed", f"b={KEYS[9:18, None].tolist()}"]
    expected = command("run", "fresh", *feeds)
    assert command("run", "model", "--delta", "delta", "--map-tables", *feeds) == expected
    assert command("run", "model", *feeds) != expected
    command("export", "model", "merged", "--delta", "delta")
    assert Path("merged.pdiparams").read_bytes() == Path("fresh.pdiparams").read_bytes()

    assert "--fetch" in command("export", "new", "other", status=1)
    assert "overwrite" in command("export", "model", "model", status=1)
    assert "float16 or int8" in command("export", "model", "other", "--rows", "int4", status=2)
    assert "from an export" in command("delta", "fresh", "other", "--since", "model", status=1)
    assert "already" in command("run", "fresh", "--delta", "delta", *feeds, status=1)
