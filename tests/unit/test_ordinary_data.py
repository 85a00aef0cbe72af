"""Data, answers and metrics as users have them."""

import asyncio
import json
import subprocess
import sys
import threading
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy
import pyarrow
import pyarrow.parquet
import pytest

import hyperagents
from hyperagents.client.evolve import project
from hyperagents.client.evolve.rows import as_json_lines
from hyperagents.domain import BadInput, GraderFailure, Task
from hyperagents.embedded.workers import last_words
from hyperagents_domains.labels.domain import Labels, LabelsOptions
from hyperagents_domains.labels.metric import ByMetric, MetricOptions
from hyperagents_domains.tables import read_splits, read_table


def written(tmp_path, content, name="t.json"):
    content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


async def score(tmp_path, label, answer, **options):
    domain = Labels(LabelsOptions(**options))
    dataset = domain.load(written(tmp_path, [{"text": "a", "label": label}]), 0)
    domain.facts, (task,) = dataset.facts, dataset.splits["train"]
    return (await domain.grade(task, answer, None)).score, domain.lenient_score(task, answer)


@pytest.mark.parametrize(
    ("label", "answer", "right"),
    [(125, "0,125", 0), (-125, "-0,125", 0), (125, "00,125", 0), (1125, "01,125", 0), (1125, "1,125", 1)],
)
async def test_a_comma_after_a_leading_zero_separates_no_thousands(tmp_path, label, answer, right):
    assert (await score(tmp_path, label, answer, scorer="numeric"))[0] == right


@pytest.mark.parametrize(
    ("label", "answer", "right"),
    [
        ({"a": 1, "b": 2}, '{"b":2,"a":1}', 1),
        ({"a": 1, "b": 2}, {"b": 2.0, "a": 1}, 1),
        ({"a": {"x": "É", "y": [1, 2]}}, '{"a": {"y": [1,2], "x": "\\u00e9"}}', 1),
        ("{'a': True, 'b': None}", '{"b": null, "a": true}', 1),
        (["a", "b"], '["a","b"]', 1),
        (["a", "b"], '["b", "a"]', 0),
        ({"a": 1}, '{"a": true}', 0),
        ({"a": 1}, '{"a": "1"}', 0),
        ({"a": 1}, '{"a": 1, "b": 2}', 0),
        (["Lima"], "lima", 1),
        ("['Lima']", "Lima", 1),
        (["Lima"], '["Lima"]', 1),
        ([3], [3], 1),
        (["Lima"], ["Lima", "Quito"], 0),
        ("Lima", ["Lima"], 0),
    ],
)
async def test_exact_compares_json_as_json_and_takes_the_item_of_a_list_of_one(tmp_path, label, answer, right):
    assert (await score(tmp_path, label, answer))[0] == right


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([datetime(2030, 1, 31), None], ["2030-01-31", ""]),
        ([datetime(2030, 1, 31), datetime(2030, 1, 31, 9)], ["2030-01-31 00:00:00", "2030-01-31 09:00:00"]),
        ([datetime(2030, 1, 31, tzinfo=UTC)], ["2030-01-31 00:00:00+00:00"]),
        (numpy.array(["2030-01-31"], "datetime64[ns]"), ["2030-01-31"]),
        (numpy.array([0.1, 2], "float32"), ["0.1", "2"]),
        ([timedelta(minutes=90)], ["1:30:00"]),
        ([float("inf"), float("nan")], ["inf", ""]),
        ([Decimal("1.50")], ["1.50"]),
        ([uuid.UUID(int=1)], ["00000000-0000-0000-0000-000000000001"]),
        (["é".encode()], ["é"]),
    ],
)
def test_a_value_has_the_same_text_in_rows_in_arrow_and_in_parquet(tmp_path, values, texts):
    table = pyarrow.table({"n": range(len(values)), "value": values})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    rows = [{"n": n, "value": value} for n, value in enumerate(values)]
    files = [written(tmp_path, as_json_lines(data), f"{n}.jsonl") for n, data in enumerate([rows, table])]
    for file in (*files, tmp_path / "t.parquet"):
        assert [row["value"] for row in read_table(file, {}).rows] == texts


def test_an_object_without_text_matters_only_in_a_column_that_is_used():
    assert as_json_lines([{"text": "a", "lock": object()}], ["text"]) == b'{"text": "a", "lock": "<object>"}\n'


A, B = {"text": "one", "label": "a"}, {"text": "two", "label": "b"}
PAIRS = [["one", "a"], ["two", "b"]]


@pytest.mark.parametrize(
    ("content", "columns", "splits"),
    [
        ({"217": A, "9": B}, None, None),
        ({"data": {"217": A, "9": B}, "version": 1}, None, None),
        ({"train": {"x": A}, "test": {"y": B}}, None, ["train", "test"]),
        ({"oos_train": PAIRS[:1], "val": PAIRS[1:]}, ["text", "label"], ["train", "validation"]),
        (PAIRS, ["text", "label"], None),
        ([["text", "label"], *PAIRS], None, None),
        ("\n".join(map(json.dumps, PAIRS)), ["text", "label"], None),
        ({"text": ["one", "two"], "label": ["a", "b"]}, None, None),
        ({"text": {"0": "one", "1": "two"}, "label": {"0": "a", "1": "b"}}, None, None),
        ({"columns": ["text", "label"], "index": [0, 1], "data": PAIRS}, None, None),
    ],
)
@pytest.mark.parametrize("required", [{}, {"label": "label"}], ids=["init", "run"])
def test_json_tables_in_any_layout(tmp_path, content, columns, splits, required):
    table, fixed = read_splits(written(tmp_path, content), required, LabelsOptions(columns=columns).reading)
    assert ([[row["text"], row["label"]] for row in table.rows], fixed) == (PAIRS, splits)


def test_the_key_of_a_row_is_its_id_and_pairs_need_names(tmp_path):
    assert [row["id"] for row in read_table(written(tmp_path, {"217": A, "9": B}), {}).rows] == ["217", "9"]
    with pytest.raises(BadInput, match="name its 2 columns"):
        read_table(written(tmp_path, {"train": PAIRS, "test": PAIRS}), {})


@pytest.mark.parametrize("header", ['"your\nmessage";label', '"your, long\nmessage";"label"', 'n;"a\nb\nc";label'])
@pytest.mark.parametrize("title", ["", "Tickets\n\n"])
def test_a_header_with_a_line_break_is_read_alike_with_and_without_a_known_label(tmp_path, header, title):
    start = "1;" if header.startswith("n") else ""
    file = written(tmp_path, f"{title}{header}\n" + f"{start}Hello, you;a\n" * 40, "t.csv")
    table = read_table(file, {"label": "label"})
    assert (len(table.rows), read_table(file, {})) == (40, table)


def test_a_windows_file_with_a_line_that_is_valid_utf_8_is_read(tmp_path):
    texts = ["MENÜ…", "Grüße aus Köln", "Die Tür ist kaputt"]
    file = written(tmp_path, ("text,label\n" + "".join(f"{text},a\n" for text in texts)).encode("cp1252"), "t.csv")
    assert [row["text"] for row in read_table(file, {}).rows] == texts


def test_a_folder_without_train_says_so(tmp_path, load_dataset):
    for split in ("dev", "test"):
        written(tmp_path, [A, B], f"{split}/rows.json")
    with pytest.raises(BadInput, match="the train split is empty, and it has only validation and test"):
        load_dataset("labels", tmp_path)
    with pytest.raises(BadInput, match="has no train split"):
        Labels(LabelsOptions()).guess_options(tmp_path)


def graded(metric, **options):
    domain = type("Metric", (ByMetric,), {"metric": staticmethod(metric)})(MetricOptions(**options))
    return domain.grade(Task("1", {}, {"label": "", "row": {}}), "", None)


@pytest.mark.parametrize(
    ("given", "kept"), [(1.0000001, 1), (-1e-9, 0), ((numpy.float32(1.000001), ""), 1), (1.1, 1.1)]
)
async def test_a_rounding_error_in_a_score_is_forgiven(given, kept):
    assert (await graded(lambda row, answer: given)).score == kept


async def test_a_metric_that_hangs_is_the_graders_fault():
    never = threading.Event()
    for metric in (lambda row, answer: never.wait(), lambda row, answer: asyncio.Event().wait()):
        with pytest.raises(GraderFailure, match=r"did not return within 0\.05 s"):
            await graded(metric, metric_seconds=0.05)
    never.set()


FREEZING = """
import asyncio, re
from hyperagents.domain import Task
from hyperagents.runtime import threads
from hyperagents_domains.labels import metric

class Runaway(metric.ByMetric):
    metric = staticmethod(lambda row, answer: re.match("(a+)+$", answer))

threads.GRACE_SECONDS = 0
asyncio.run(Runaway(metric.MetricOptions(metric_seconds=0.5)).grade(Task("1", {}, {"row": {}}), "a" * 99 + "b", None))
"""


def test_a_metric_that_hangs_with_the_gil_ends_its_worker_and_is_named():
    ended = subprocess.run([sys.executable, "-c", FREEZING], capture_output=True, timeout=120, check=False)
    assert (ended.returncode, last_words(ended.stderr).partition(" it ")[0]) == (1, "a metric or a tool froze")


@pytest.mark.parametrize(
    ("prompt", "inputs", "given"),
    [
        ('Answer {question} as {"a": 1}', None, ["question"]),
        ("Answer {{ question }} in {domain}", None, ["question"]),
        ("Answer it well.", ["question"], ["question"]),
        ("Answer it well.", None, None),
    ],
)
def test_without_a_label_the_agent_gets_only_the_columns_that_are_named(
    tmp_path, monkeypatch, load_dataset, prompt, inputs, given
):
    monkeypatch.setattr(project, "run_to_end", lambda given, *_, **__: project.yaml.safe_load(given.path.read_text()))
    rows = [{"question": f"q{n}", "expected": f"a{n}"} for n in range(3)]

    def evolve():
        return hyperagents.evolve(prompt, rows, None, inputs, lambda row, answer: 1, model="offline", out=tmp_path)

    if not given:
        with pytest.raises(BadInput, match="inputs: without a label"):
            evolve()
        return
    (domain,) = evolve()["spec"]["domains"]
    fields = {"code": {"path": "project/metric"}, "options": domain["options"]}
    assert list(load_dataset("metric", "project/data/rows.jsonl", **fields).splits["train"][0].inputs) == given
