"""The reader of data files, through lode.io.FileDataset."""

import gzip
import os
import subprocess
import sys
import threading

import pytest

import lode
from lode import static
from lode.io import FileDataset, hash_ids

CLEAN = "label,price,user_id,tags\n1,0.5,ann,3 1\n0,-2,bo b,\n1,1e3,zoë,18446744073709551615\n"
EXPECTED = {
    "label": ([[1], [0], [1]], []),
    "price": ([[0.5], [-2], [1000]], []),
    "user_id": (hash_ids([["ann"], ["bo b"], ["zoë"]]).tolist(), []),
    "tags": ([[3], [1], [-1]], [[0, 2, 2, 3]]),
}
ROWS = CLEAN.partition("\n")[2]


@pytest.fixture
def inputs(graph):
    return [
        static.data("label", [-1, 1], "int64"),
        static.data("price", [-1, 1]),
        static.data("user_id", [-1, 1], hashed=True),
        static.data("tags", [-1, 1], "int64", 1),
    ]


@pytest.fixture
def read(tmp_path, inputs):
    def read(content, feeds=inputs, **options):
        path = tmp_path / "rows.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        (batch,) = FileDataset(path, feeds, 100, **options)
        return {name: (value.tolist(), value.lod()) for name, value in batch.items()}

    return read


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "crlf and a mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "quotes": quoted(CLEAN),
    "quotes and tabs": quoted(CLEAN).replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": "LABEL,Price,User ID,Tags\n" + ROWS,
    "titles": 'Clicks, "May\nExported by,ann,,\n,,,\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "joined files": CLEAN.replace("\n0,", "\nlabel,price,user_id,tags\n0,"),
    "a last separator": CLEAN.replace("\n", ",\n"),
    "a last separator in rows": "label,price,user_id,tags\n" + ROWS.replace("\n", ",\n"),
    "other columns": "".join(f'"a\n""b"", c",{line}\n' for line in ROWS.splitlines()).join(
        ["note,label,price,user_id,tags\n", ""]
    ),
    "other numbers": CLEAN.replace("1,0.5", "TRUE,+.5").replace("0,-2", "0.0,-2.0"),
    "gzip": gzip.compress(CLEAN.encode()),
    "joined gzip": gzip.compress(CLEAN.encode()[:30]) + gzip.compress(CLEAN.encode()[30:]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_gives_the_clean_result(read, spelling):
    assert read(SPELLINGS[spelling]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (ROWS, {"columns": "label,price,user_id,tags"}),
        (CLEAN, {"columns": ["label", "price", "user_id", "tags"]}),
        ("Title\n" + ROWS, {"columns": "label,price,user_id,tags", "skip_lines": 1}),
        (CLEAN.replace(",", "^"), {"separator": "^"}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal_comma": True}),
        (CLEAN.replace("-2", "").replace("0.5", "0.50"), {"missing": -2}),
        (CLEAN.replace("-2", "NA"), {"missing": -2}),
        (CLEAN.replace("-2", ""), {"missing": {"label": 5, "price": -2}}),
        (CLEAN.replace("bo b,", "bo b,NA"), {"missing": 0}),
    ],
)
def test_options_say_what_a_file_does_not(read, content, options):
    assert read(content, **options) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        "1 1 1 0.5 1 ann 2 3 1\n1 0 1 -2 1 bob 0\n",
        "label:1 price:0.5 tags:3 other:7 user_id:ann tags:1\nuser_id:bob label:0 price:-2\n",
        "Label:1 PRICE:0.5 Tags:3 UserID:ann Tags:1\nUser-ID:bob label:0 price:-2\n",
    ],
)
def test_slot_lines(read, content):
    assert read(content) == {
        "label": ([[1], [0]], []),
        "price": ([[0.5], [-2]], []),
        "user_id": (hash_ids([["ann"], ["bob"]]).tolist(), []),
        "tags": ([[3], [1]], [[0, 2, 2]]),
    }


def test_a_first_line_of_named_slots_may_lack_every_input(read, inputs):
    tags = read("other:1\ntags:5\n", inputs[3:], format="slots")["tags"]
    assert tags == ([[5]], [[0, 0, 1]])


def test_ragged_slots_that_no_line_has_are_empty(read, capfd):
    assert read("1 1 1 2 1 a\n1 0 1 3 1 b\n", format="slots")["tags"] == ([], [[0, 0, 0]])
    assert "those from 'tags' on are empty" in capfd.readouterr().err
    with pytest.raises(ValueError, match="line 2, slot 4 .*the line ends here"):
        read("1 1 1 2 1 a 0\n1 0 1 3 1 b\n", format="slots")


def test_several_columns_or_one_cell_fill_a_wide_input(read):
    feeds = [static.data("dense", [-1, 3]), *(static.data(f"C{i}", [-1], "int32") for i in (1, 2))]
    expected = {"dense": ([[1, 0, 3]], []), "C1": ([4], []), "C2": ([5], [])}
    assert read("x\t1\t\t3\t4\t5\n", feeds, columns="-,dense:3,C1..C2", missing=0) == expected
    assert read("C2,dense,C1\n5,1 0 3,4\n", feeds) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-2", "cheap"), r"line 3, column 2 \('price'\): 'cheap' is not a number"),
        (CLEAN.replace("-2", ""), "line 3, column 2 .*no value.*option missing"),
        (CLEAN.replace("-2", "1e39"), "line 3, column 2 .*float32 cannot hold"),
        (CLEAN.replace("-2", '"1,5"'), "line 3, column 2 .*decimal_comma"),
        (CLEAN.replace("-2", "1,5"), "line 3, column 5: the row has 5 cells, but there are 4"),
        (CLEAN.replace("bo b,", "bo b"), "line 3, column 4 .*the row has 3 cells"),
        (CLEAN.replace("3 1", "1.23457E+11"), "line 2, column 4 .*rounded"),
        (CLEAN.replace("3 1", "1.000"), "line 2, column 4 .*thousands"),
        (CLEAN.replace("3 1", "0.5"), "line 2, column 4 .*int64 cannot hold"),
        (CLEAN.replace("3 1", "shoes"), "line 2, column 4 .*declare the input as hashed"),
        (CLEAN.replace("3 1", '"[3, 1]"'), "line 2, column 4 .*written as a list"),
        (CLEAN.replace("615", "616"), "line 4, column 4 .*int64 cannot hold"),
        (CLEAN.replace("-2", "\x1b[2J"), r"'\\x1b\[2J'"),
        (CLEAN.replace("ann", '"ann'), "line 2 opens a quote"),
        (CLEAN.replace("ann", '"a"n'), "line 2, column 3 .*quote is out of place"),
        (CLEAN.replace("price", "cost"), "header on line 1 has no column for 'price'"),
        (CLEAN.replace("tags", "tags,price"), "2 columns are named 'price'"),
        ("1,2,x,4\n" + CLEAN, "line 1 is above the header, but looks like a row"),
        (ROWS, "no header names the inputs .*option columns"),
        (CLEAN.encode("latin-1"), "line 4, column 3 .*not UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (gzip.compress(CLEAN.encode())[:-9], "truncated"),
        (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "damaged"),
        ("1 1 1 2 1 a 0\n1 1 1 2 1 a 2 5\n", "line 2, slot 4 .*ends after 1 of the slot's 2"),
        ("1 1 1 2 1 a 0\n2 1 1 1 2 1 a 0\n", "line 2, slot 1 .*2 values, but the input takes 1"),
        ("label:1 price:2 user_id:\nlabel:1 user_id:\n", "line 2, slot 'price': there is no value"),
        ("label:1 price:2 usr_id:ann\n", "line 1, slot 'user_id': the line lacks it"),
        (CLEAN.replace("3 1", f"{2**53 + 1}.0"), "line 2, column 4 .*int64 cannot hold"),
        (CLEAN.replace("ann", "1.23457E+11"), "line 2, column 3 .*spreadsheet has rounded"),
        (CLEAN.replace("ann", '"ann').replace("zoë", 'zoë"'), "line 2 .*line 4, .*like a row"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) or "\n" in value else value,
)
def test_what_is_bad_or_ambiguous_is_named(read, content, message):
    with pytest.raises(ValueError, match=f"rows.txt.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.replace("0,-2", ",-2"), {"missing": {"price": 0}}, "column 1 .*no value"),
        (CLEAN, {"missing": {"cost": 0}}, "no input 'cost'"),
        (CLEAN, {"missing": "price=0,5"}, "'5' names no input"),
        (CLEAN, {"quoting": "all"}, "must be csv or none"),
        (CLEAN, {"columns": "label,price,tags,user_id"}, "line 1 is a header, in another order"),
    ],
)
def test_options_that_do_not_fit_are_named(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_quoting_says_whether_quotes_enclose_a_cell(read, inputs):
    def users(**options):
        text = 'label\tuser_id\n1\t"red\n0\t27"\n'
        return read(text, inputs[::2], **options)["user_id"][0]

    assert users(quoting="none") == hash_ids([['"red'], ['27"']]).tolist()
    assert users(quoting="csv") == hash_ids([["red\n0\t27"]]).tolist()


@pytest.mark.parametrize("cell", ["[1, 2]", "[ 1 22]", "['a' 'b']", "[]"])
def test_a_list_of_text_ids_is_refused_but_other_brackets_are_text(read, cell):
    words = [static.data("words", [-1, 1], lod_level=1, hashed=True)]
    assert read("words\tn\n[CLS] [SEP]\t1\n", words)["words"][1] == [[0, 2]]
    with pytest.raises(ValueError, match="written as a list"):
        read(f"words\tn\n{cell}\t1\n", words)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("user_id,tags\n1007.0,1\n", "'user_id' has ids that end in .0"),
        ("user_id,tags\na,1\n,\n", "rows whose cells are all empty are passed over"),
        ("user_id:a tgas:1\n", "no line so far names the input 'tags', and slots such as 'tgas'"),
    ],
)
def test_what_may_not_be_meant_gives_a_warning(inputs, tmp_path, content, warning):
    (tmp_path / "rows.txt").write_text(content)
    static.save_inference_model(tmp_path / "m", inputs[2:], inputs[2:], static.Executor())
    line = [sys.executable, "-B", "-m", "lode", "run", "m", "--input", "rows.txt"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert warning in done.stderr


@pytest.fixture
def numbers(graph, tmp_path):
    """The numbers to 600, in three files, and a function that lists those of a pass."""
    static.data("n", [-1], "int64")
    for part in range(3):
        text = "n\n" + "".join(f"{n}\n" for n in range(200 * part, 200 * part + 200))
        (tmp_path / f"part-{part}").write_text(text)
    (tmp_path / "_SUCCESS").write_text("done")
    return lambda dataset: [n for batch in dataset for n in batch["n"].tolist()]


def test_batches_run_on_from_file_to_file(numbers, tmp_path):
    for files in (tmp_path, tmp_path / "part-*", sorted(tmp_path.glob("part-*"))):
        dataset = FileDataset(files, static.default_main_program(), 64)
        assert [batch["n"].shape[0] for batch in dataset] == [64] * 9 + [24]
        assert numbers(dataset) == list(range(600))


@pytest.mark.parametrize("buffer", [None, 20])
def test_an_order_follows_from_the_seed_and_the_epoch(numbers, tmp_path, buffer):
    def opened(seed):
        program = static.default_main_program()
        return FileDataset(tmp_path, program, 7, shuffle=True, seed=seed, shuffle_buffer=buffer)

    dataset = opened(1)
    first, second = numbers(dataset), numbers(dataset)
    assert sorted(first) == sorted(second) == list(range(600))
    assert second != first == numbers(opened(1)) != numbers(opened(2))
    # A buffer gives no row before it has been read, so it starts within one file.
    assert len({n // 200 for n in first[:150]}) == (1 if buffer else 3)


def test_each_pass_has_the_rows_that_the_files_hold_by_then(numbers, tmp_path):
    dataset = FileDataset(tmp_path, static.default_main_program(), shuffle=True)
    assert sorted(numbers(dataset)) == list(range(600))
    (tmp_path / "part-0").write_text("n\n-1\n")
    (tmp_path / "part-3").write_text("n\n600\n")
    assert sorted(numbers(dataset)) == [-1, *range(200, 601)]


def test_a_file_that_is_rewritten_during_a_pass_is_named(numbers, tmp_path):
    (path := tmp_path / "long").write_text("n\n" + "1\n" * 2000)  # More than is read ahead.
    batches = iter(FileDataset(path, static.default_main_program(), 1, shuffle=True))
    next(batches)
    with path.open("r+") as file:
        file.write("n\n" + "2\n" * 2000)
    with pytest.raises(ValueError, match="long, line .*has changed since it was opened"):
        numbers(batches)


def test_a_pipe_command_may_stop_reading_early(numbers, tmp_path):
    (path := tmp_path / "long.gz").write_bytes(gzip.compress(b"n\n" + b"1\n" * 500_000))
    dataset = FileDataset(path, static.default_main_program(), pipe_command="head -3")
    assert numbers(dataset) == [1, 1]


def test_a_pipe_is_read_as_it_comes_and_only_once(numbers, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    seen = threading.Event()

    def send():
        with pipe.open("w") as out:
            print("n\n1\n2\n3", file=out, flush=True)
            seen.wait(60)
            print("4", file=out)

    threading.Thread(target=send, daemon=True).start()
    dataset = FileDataset(pipe, static.default_main_program(), 2)
    batches = iter(dataset)
    assert next(batches)["n"].tolist() == [1, 2]
    seen.set()
    assert numbers(batches) == [3, 4]
    with pytest.raises(ValueError, match="only once"):
        numbers(dataset)


def test_batches_can_be_pinned(numbers, tmp_path):
    batch = next(iter(FileDataset(tmp_path, static.default_main_program(), pin_memory=True)))
    assert batch["n"].is_pinned()


GENERATOR = """
from lode.distributed import fleet

class Squares(fleet.MultiSlotDataGenerator):
    def generate_sample(self, line):
        return lambda: [[("x", [int(line)] * int(line)), ("y", [int(line) / 2])]]

Squares().run_from_stdin()
"""


def test_a_queue_dataset_trains_through_its_pipe_command(graph, tmp_path, capsys):
    x, y = static.data("x", [-1, 1], "int64", 1), static.data("y", [-1, 1])
    total = static.create_global_var([1], 0, "float32", persistable=True)
    lode.assign(total + x.astype("float32").sum() + y.sum(), total)
    (tmp_path / "make.py").write_text(GENERATOR)
    files = [tmp_path / "a; touch hacked", tmp_path / "b.gz"]
    files[0].write_text("1\n2\n3\n")
    files[1].write_bytes(gzip.compress(b"4\n"))
    dataset = lode.distributed.QueueDataset()
    dataset.init(2, use_var=[x, y], pipe_command=f"{sys.executable} {tmp_path / 'make.py'}")
    dataset.set_filelist(files)
    executor = static.Executor()
    executor.run(static.default_startup_program())
    executor.train_from_dataset(
        dataset=dataset, fetch_list=[total], fetch_info=["sum"], print_period=2
    )
    assert capsys.readouterr().out == "batch 2, sum: [35.]\n"

    dataset.init(2, use_var=[x, y], pipe_command="exit 3")
    with pytest.raises(ValueError, match="after the pipe command.*exit status 3"):
        executor.train_from_dataset(dataset=dataset)
