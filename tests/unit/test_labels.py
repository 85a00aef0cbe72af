import csv
import io
import json
from collections import Counter

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.domain import BadInput
from hyperagents_domains.judging.marks import last_word
from hyperagents_domains.labels.domain import Labels, LabelsOptions
from hyperagents_domains.tables import read_table
from hyperagents_domains.tables import table as table_module

ROWS = [("café, one", "NA"), ('say "two"\nlines', "007"), ("three; more", "None")]
CLEAN = 'text,label\n"café, one",NA\n"say ""two""\nlines",007\nthree; more,None\n'
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


def load(tmp_path, content, seed=0, name="table.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    domain = Labels(LabelsOptions(**options))
    dataset = domain.load(tmp_path / name, seed)
    domain.facts = dataset.facts
    return domain, dataset


def delimited(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        *(delimited([("text", "label"), *ROWS], delimiter) for delimiter in ";\t|"),
        CLEAN.replace("text,label", " Text , LABEL "),
        "Tickets, March\n\n" + CLEAN + ",\n\n",
        "sep=,\n" + CLEAN,
        json.dumps(RECORDS, indent=2),
        "\n".join(map(json.dumps, RECORDS)),
    ],
)
def test_tables_as_people_save_them_give_the_same_tasks(tmp_path, content):
    assert rows_of(load(tmp_path, content, inputs=["text"])[1]) == ROWS


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        ("text,team\na,b\n", {"label": "tema"}, r"options.label: table.csv has no column 'tema'; did you mean 'team'"),
        (CLEAN, {"inputs": ["body"]}, r"options.inputs: .* no column 'body'; use one of: text, label"),
        (CLEAN, {"inputs": ["text", "Label"]}, "gives the answer away"),
        ("text,label\na,b\nc,d,e\n", {}, "line 3 has 3 cells"),
        ('text,label\na,b\n"c,d\ne,f\n', {}, "line 3 has a quote"),
        ("text,label\na,\n", {}, "line 2 has nothing under 'label'"),
        ("text,label,Label\na,b,c\n", {}, "more than one column"),
        ("text,label,split\na,b,holdout\n", {}, "line 2 has the split 'holdout'"),
        ('{"text": "a", "label": "b"}\n{"text": oops}\n', {}, "line 2 is not JSON"),
        ('[{"a":' + "[" * 100_000, {}, "nested too deeply"),
        ("text,label\né,a\n".encode() + b"\xff,b\n", {"encoding": "utf-8"}, "line 3 of table.csv is not readable"),
        ("", {}, "is empty"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_table_names_the_place_and_the_mend(tmp_path, content, options, said):
    with pytest.raises(BadInput, match=said):
        load(tmp_path, content, **options)


cells = st.text(st.characters(codec="utf-8", exclude_characters="\r\0\x1a"), min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_cell_survives(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(delimited([("text", "label"), *rows], delimiter), encoding="utf-8", newline="")
    assert [tuple(row.cells.values()) for row in read_table(path, {"label": "label"}).rows] == rows


def test_thirds_are_stratified_seeded_and_fair_from_the_front(tmp_path):
    table = "text,label\n" + "".join(f"row {n},{'rare' if n < 30 else 'common'}\n" for n in range(150))
    splits = load(tmp_path, table)[1].splits
    assert [Counter(task.hidden for task in tasks) for tasks in splits.values()] == [{"rare": 10, "common": 40}] * 3
    assert [task.hidden for task in splits["train"][:10]].count("rare") == 2
    assert len({task.id for tasks in splits.values() for task in tasks}) == 150
    assert splits == load(tmp_path, table)[1].splits != load(tmp_path, table, seed=1)[1].splits


def test_a_split_column_fixes_the_splits_and_repeats_across_them_are_noted(tmp_path):
    _, dataset = load(tmp_path, "text,label,Split\na,x,train\nb,x,Val\na,x,test\n")
    assert {split: [task.inputs for task in tasks] for split, tasks in dataset.splits.items()} == {
        "train": [{"text": "a"}],
        "validation": [{"text": "b"}],
        "test": [{"text": "a"}],
    }
    assert any("more than one split" in note and "1 and 3" in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("answer", "score", "valid"),
    [(" STRASSE\n", 1, True), (7, 0, True), ("Straße.", 0, False), (None, 0, False), (["Straße"], 0, False)],
)
async def test_answers_are_trimmed_and_case_folded(tmp_path, answer, score, valid):
    domain, dataset = load(tmp_path, "text,label,split\n" + "a,Straße,train\nb,7,test\n" * 2)
    grade = await domain.grade(dataset.splits["train"][0], answer, None)
    assert (grade.score, grade.valid) == (score, valid)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


def rows_of(dataset):
    tasks = sorted((task for split in dataset.splits.values() for task in split), key=lambda task: task.id)
    return [(task.inputs["text"], task.hidden) for task in tasks]


def test_xlsx_gives_the_same_tasks_with_numbers_as_they_are_shown(tmp_path):
    book = workbook(Notes=[["About"]], Data=[["Tickets"], [], [None, "Text", "Label"], *([None, *row] for row in ROWS)])
    book["Data"]["C5"] = 7
    book["Data"]["C5"].number_format = "000"
    assert rows_of(load(tmp_path, saved(book.save), name="t.xlsx", inputs=["text"])[1]) == ROWS


def test_two_fitting_sheets_are_ambiguous_until_one_is_named(tmp_path):
    content = saved(workbook(Old=[["text", "label"], ["a", 0.1 + 0.2]], New=[["text", "label"], ["b", True]]).save)
    with pytest.raises(BadInput, match=r"options.sheet: the sheets 'Old', 'New'"):
        load(tmp_path, content)
    assert [rows_of(load(tmp_path, content, sheet=name)[1]) for name in ("Old", "New")] == [
        [("a", "0.3")],
        [("b", "true")],
    ]


def test_parquet_gives_the_same_tasks(tmp_path):
    table = pyarrow.Table.from_pylist([record | {"__index_level_0__": 1} for record in RECORDS])
    dataset = load(tmp_path, saved(lambda file: pyarrow.parquet.write_table(table, file)))[1]
    assert (rows_of(dataset), list(dataset.splits["train"][0].inputs)) == (ROWS, ["text"])


@pytest.mark.parametrize(
    ("content", "said"), [(b"PAR1 cut", "whole Parquet"), (b"PK\3\4 cut", "whole xlsx"), (b"\xd0\xcf\x11\xe0", "old")]
)
def test_a_damaged_file_says_what_it_is(tmp_path, content, said):
    with pytest.raises(BadInput, match=said):
        load(tmp_path, content)


def test_a_megabyte_cell_with_line_breaks_and_a_nul_survives(tmp_path):
    cell = 'line, "one"\0\n' * 100_000 + "end"
    assert rows_of(load(tmp_path, delimited([("text", "label"), (cell, "x")], ","))[1]) == [(cell, "x")]


def test_an_oversize_table_is_refused_unread(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("w") as file:
        file.truncate(2 * 2**30 + 1)
    with pytest.raises(BadInput, match="over the limit of 2 GiB"):
        read_table(tmp_path / "huge.csv", {})
    content = saved(workbook(Data=[["text", "label"], *[["a" * 100, "b"]] * 2000]).save)
    monkeypatch.setattr(table_module, "MOST_BYTES", 2 * len(content))
    with pytest.raises(BadInput, match="over the limit"):
        load(tmp_path, content)


def test_blank_inputs_and_lookalike_labels_are_noted(tmp_path):
    notes = " ".join(load(tmp_path, "text,label\na,billing\n,billing.\n")[1].notes)
    assert "1 rows have a label but no input (as row 2)" in notes
    assert "'billing' and 'billing.' look alike" in notes


@pytest.mark.parametrize(
    ("answer", "options", "score", "valid"),
    [
        ("1,200.40", {}, 1, True),
        (1200.4, {}, 1, True),
        ("1200.5", {}, 0, True),
        ("1200.3", {"tolerance": 0.1}, 1, True),
        ("1.21e3", {"relative_tolerance": 0.01}, 1, True),
        ("1.22e3", {"relative_tolerance": 0.01}, 0, True),
        *((odd, {"tolerance": 1e300}, 0, False) for odd in ("nan", "1e999", "1200,4", "about 1200.4", True, None)),
    ],
)
async def test_numeric_answers(tmp_path, answer, options, score, valid):
    domain, dataset = load(tmp_path, "text,label\na,1200.4\n", scorer="numeric", **options)
    grade = await domain.grade(dataset.splits["train"][0], answer, None)
    assert (grade.score, grade.valid) == (score, valid)


@pytest.mark.parametrize(
    ("options", "said"), [({"scorer": "numeric"}, "line 2 .* plain number"), ({"tolerance": 1}, "set scorer")]
)
def test_what_a_scorer_cannot_use_is_refused(tmp_path, options, said):
    with pytest.raises(BadInput, match=said):
        load(tmp_path, "text;label\na;1,234\n", **options)


@pytest.mark.parametrize(
    ("reply", "word"),
    [
        ("why\n**CORRECT**\n", "correct"),
        ("Verdict: Incorrect.", "incorrect"),
        ("It is not correct", None),
        ("", None),
        ("Why.\nThe answer is CORRECT.", "correct"),
        ("The answer is not correct", None),
        ("The answer is correct?", None),
        ("I doubt that the answer is correct", None),
    ],
)
def test_a_judges_verdict_is_its_last_line_alone(reply, word):
    assert last_word(reply) == word
