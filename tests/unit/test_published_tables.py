"""Tables as they are published: their files, labels, splits and scorers."""

import dataclasses
import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.domain import BadInput, Dataset, Domain, Grade, GraderFailure, Handle, Task
from hyperagents_domains.labels.domain import Labels, LabelsOptions
from hyperagents_domains.labels.splits import in_thirds
from hyperagents_domains.tables import read_table
from support.command import QuickWorkplace
from task_agent import find_response


def load(folder, files, /, **options):
    """`files` is one table's content, or a folder's by name."""
    for name, content in files.items() if isinstance(files, dict) else [("table", files)]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    domain = Labels(LabelsOptions(**options))
    dataset = domain.load(folder if isinstance(files, dict) else folder / "table", 0)
    domain.facts = dataset.facts
    return domain, dataset


def tasks_of(dataset):
    return sorted((task for tasks in dataset.splits.values() for task in tasks), key=lambda task: int(task.id))


def sizes(dataset):
    return [len(tasks) for tasks in dataset.splits.values()]


def table(count, start=0):
    return "text,label\n" + "".join(f"row {n},{'xy'[n % 2]}\n" for n in range(start, start + count))


def labelled(*labels):
    """JSON Lines, from each label's JSON text."""
    return "".join(f'{{"text": "row {n}", "label": {label}}}\n' for n, label in enumerate(labels))


@pytest.mark.parametrize(
    ("content", "options", "answer", "score"),
    [
        (labelled('["Lima", "City of Lima"]'), {"alternatives": True}, "city of lima", 1),
        (labelled('["Lima", "City of Lima"]'), {"alternatives": True}, "Cusco", 0),
        (labelled('["Lima", "City of Lima"]'), {}, ["Lima", "City of Lima"], 1),
        ('text,label\na,"[\'Lima\', ""O\'Hare""]"\n', {"alternatives": True}, "O'Hare", 1),
        ("text,label\na,['Lima' 'Cusco']\n", {"alternatives": True}, "Cusco", 1),
        (labelled("[1, 2.5]"), {"alternatives": True, "scorer": "numeric"}, "2.50", 1),
        (labelled("1234567890123456"), {"scorer": "numeric"}, 1234567890123457, 0),
        (labelled("9" * 400), {"scorer": "numeric"}, "9" * 400, 1),
        (labelled("0.12345678901234567891"), {"scorer": "numeric"}, "0.12345678901234567891", 1),
        (labelled("0.12345678901234567891"), {"scorer": "numeric"}, "0.12345678901234567892", 0),
        (labelled("1e23"), {"scorer": "numeric"}, 10**23, 1),
        (labelled("0"), {"scorer": "numeric"}, "1e-400", 0),
        (labelled("0.4"), {"scorer": "numeric", "tolerance": 0.1}, 0.3, 1),
        *((labelled("2.0"), {}, answer, 1) for answer in (2.0, "2.0", 2, "2.00")),
        (labelled("2"), {}, 2.0, 1),
        (labelled("3.10"), {}, "3.10", 1),
        (labelled('"3.1"'), {}, "3.10", 0),
        (labelled('"2"', '"2"', '"2.0"', '"2.0"'), {}, "2.0", 0),
        (labelled('"7"'), {}, "007", 0),
        (labelled('"mW"', '"MW"'), {}, "MW", 1),
        (labelled('"mW"', '"MW"'), {"case_sensitive": True}, "MW", 0),
        (labelled('"mW"', '"MW"'), {"case_sensitive": True}, "mW", 1),
        (labelled(r'"#### 1\n#### 2,125"'), {"extract": "#### (.+)", "scorer": "numeric"}, 2125, 1),
        (labelled('"1,234"', '"1,234,567"'), {"scorer": "numeric"}, 1234, 1),
        *(
            (labelled('{"name": "Ann", "at": {"zip": "007", "floor": 2}, "tags": ["a"]}'), {"scorer": "fields"}, *pair)
            for pair in (
                ('```json\n{"tags": ["A"], "name": "ann", "at": {"zip": "007", "floor": 2.0}, "more": 1}\n```', 1),
                ({"name": "Ann", "at": {"zip": 7, "floor": 2}, "tags": ["a", "b"]}, 0.5),
                ({"at": "x"}, 0),
                ("Ann", 0),
            )
        ),
    ],
    ids=lambda value: str(value)[:24],
)
async def test_what_an_answer_scores(tmp_path, content, options, answer, score):
    domain, dataset = load(tmp_path, content, **options)
    task = tasks_of(dataset)[0]
    assert (await domain.grade(task, answer, None)).score == score
    assert (await domain.grade(task, await domain.reference_answer(task, None), None)).score == 1


async def test_each_field_is_a_metric_and_the_wrong_ones_are_feedback(tmp_path):
    domain, dataset = load(tmp_path, labelled('{"a": 1, "b": {"c": null}}'), scorer="fields")
    grade = await domain.grade(tasks_of(dataset)[0], {"a": 1}, None)
    assert (grade.metrics, grade.feedback) == ({"field.a": 1, "field.b.c": 0}, "Wrong or missing: b.c.")


class Judge:
    def __init__(self, reply):
        self.reply, self.prompts = reply, []

    async def judge(self, prompt):
        self.prompts.append(prompt)
        return self.reply


@pytest.mark.parametrize(
    ("reply", "scale", "score"),
    [
        ("Good.\nScore: 4/5", None, 0.8),
        ("Good.\n**Score:** 4/5", [1, 5], 0.75),
        ("1", [1, 5], 0),
        ("Rating: [[7.5]]", [0, 10], 0.75),
        ("The score is 3 out of 4.", [0, 4], 0.75),
        *((reply, [1, 5], None) for reply in ("Score: 6", "4/10", "CORRECT", "Not 5", "3 or 4")),
        *((reply, None, None) for reply in ("Score: 4", "0/0", "6/5", "INCORRECT\nConfidence: 5/5")),
    ],
)
async def test_a_judges_mark_is_graded_credit_or_the_graders_fault(tmp_path, reply, scale, score):
    domain, dataset = load(tmp_path, table(1), scorer="judge", rubric="Mark from 1 to 5.", scale=scale)
    judge = Judge(reply)
    assert any("options.scale: [1, 5]" in note for note in dataset.notes) == (scale is None)
    if score is None:
        with pytest.raises(GraderFailure, match="no verdict, twice"):
            await domain.grade(tasks_of(dataset)[0], "x", judge)
    else:
        assert (await domain.grade(tasks_of(dataset)[0], "x", judge)).score == score
    assert ("CORRECT" in judge.prompts[0]) == (scale is None)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (labelled('["a", "b"]'), "set options.alternatives: true"),
        (labelled('"mW"', '"MW"'), "'mW' and 'MW' count as one; to tell them apart, set options.caseSensitive"),
        (labelled(r'"So.\n#### 4"'), r"set options.extract: '####\s*(.+)'"),
        (labelled('{"a": 1}'), "set options.scorer: fields"),
        ("q,right,label\nWho?,Ann; Miss A,Ann\nWhen?,May,May\n", "the input 'right' holds the label in 100%"),
        ("q,name,label\n" + "".join(f"q{n}x,{'ab'[n % 2]},{n % 2}\n" for n in range(20)), "'name' is the label under"),
        ({"train.csv": table(4), "test.csv": table(2, 4)}, "set options.validationShare"),
        ({"test.csv": table(6)}, "test.csv is the only table, so its rows are split again"),
        ({"train.csv": table(2), "test.csv": table(2), "test_b.csv": table(2)}, "joins test.csv, test_b.csv"),
        ({"train.csv": table(2), "test.csv": table(2), "more.csv": table(2)}, "and not more.csv"),
        (("text,label\n" + "техника" + ",a").encode("cp1251"), "taken to be in cp1251, which gives 'техника'"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_may_surprise_is_said(tmp_path, files, said):
    assert said in "\n".join(load(tmp_path, files)[1].notes)


def test_a_list_of_choices_is_no_leak(tmp_path):
    content = "text,label\n" + "".join(f"{n}: (A) or (B)?,({'AB'[n % 2]})\n" for n in range(99))
    assert load(tmp_path, content)[1].notes == ["always answering '(a)' would score 0.51"]


@pytest.mark.parametrize(
    ("files", "options", "said"),
    [
        ("ham\tSee you\nspam\tWin\nham\tOk\n", {}, "options.columns: table seems to have no header.* its 2 columns"),
        (table(2), {"columns": ["a", "b", "label"]}, "names 3 columns, but rows have 2"),
        (labelled(1), {"columns": ["label"]}, "options.columns: it has no effect"),
        (table(2), {"files": ["a.csv"]}, "options.files: it has no effect"),
        ({"train.csv": table(2)}, {"files": ["trian.csv"]}, "did you mean 'train.csv'"),
        (table(2), {"encoding": "zip"}, "options.encoding: 'zip' is unknown"),
        ("text,label\né,a\n".encode("cp1252"), {"encoding": "utf-8"}, "line 2 of table is not readable text in utf-8"),
        (table(2), {"extract": "x"}, "it has 0 groups"),
        (table(2), {"extract": "(x"}, "no regular expression"),
        (table(2), {"extract": "(x)"}, "finds nothing in line 3"),
        (labelled(r'"So.\n#### 4"'), {"scorer": "numeric"}, "set options.extract"),
        (labelled("[]"), {"alternatives": True}, "line 1 has nothing under"),
        (table(2), {"scorer": "fields"}, "line 2 .* JSON object"),
        (table(2), {"scale": [1, 5]}, "set scorer: judge"),
        (table(2), {"show_labels": True}, "would give answers away"),
        (table(6), {"validation_share": 0.2}, "has a validation split without it"),
        ('{"a": [{"label": 1}], "b": [{"label": 2}]}', {}, r"several lists of rows \(a, b\)"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_cannot_be_meant_is_refused(tmp_path, files, options, said):
    with pytest.raises(BadInput, match=said):
        load(tmp_path, files, **options)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("техника", "cp1251"),
        ("Где мой заказ", "koi8-r"),
        ("Πού είναι το δέμα μου", "cp1253"),
        ("Zażółć gęślą jaźń gdzie jest paczka", "cp1250"),
        ("我的包裹在哪里", "gbk"),
        *(("техника", each) for each in ("utf-16", "utf-16-be", "utf-32")),
        ("<meta charset=koi8-r> é", "utf-8"),
    ],
)
def test_the_encoding_of_a_table_in_another_script_is_found(tmp_path, text, encoding):
    content = f"text,label\n{text},b\n"
    assert tasks_of(load(tmp_path, content.encode(encoding))[1])[-1].inputs == {"text": text}


@pytest.mark.parametrize("text", ["à la", "naïve", "Straße", "don\u2019t", "½ cup", "É", "€20", "più"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("rows_before", [3, 12_000])
def test_a_single_accent_is_read_wherever_it_first_shows(tmp_path, text, encoding, rows_before):
    content = "text,label\n" + "Where is my order,a\n" * rows_before + f"{text},b\n"
    (tmp_path / "t.csv").write_bytes(content.encode(encoding))
    assert read_table(tmp_path / "t.csv", {}).rows[-1]["text"] == text


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('b\t"Hi", I said\nc\ttwo\n', {"columns": ["label", "text"]}),
        ('Label,Text\nb,"""Hi"", I said"\nc,two\n', {"columns": ["label", "text"]}),
        ('text,label\n"""Hi"", I said",b\ntwo,c\n'.encode("cp500"), {"encoding": "cp500"}),
        *(
            (json.dumps({"canary": "x", "tags": ["t"], "examples": rows}, indent=indent), {})
            for rows in [[{"text": '"Hi", I said', "label": "b"}, {"text": "two", "label": "c"}]]
            for indent in (None, 2)
        ),
    ],
)
def test_other_forms_give_the_same_tasks(tmp_path, content, options):
    tasks = tasks_of(load(tmp_path, content, **options)[1])
    assert [(task.inputs, task.hidden) for task in tasks] == [({"text": '"Hi", I said'}, "b"), ({"text": "two"}, "c")]


@pytest.mark.parametrize(
    ("files", "options", "expected"),
    [
        ({"train/a.csv": table(2), "train/b.csv": table(2), "dev/a.csv": table(1)}, {}, [4, 1, 0]),
        ({"dataset_info.json": "{}", "en/train/0.csv": table(2), "en/test/0.csv": table(3)}, {}, [2, 0, 3]),
        (
            {"train.csv": table(2), "test.csv": table(1), "test_b.csv": table(1)},
            {"files": ["t???.csv", "train*"]},
            [2, 0, 1],
        ),
        ({"train.csv": table(20), "test.csv": table(2)}, {"validation_share": 0.2}, [16, 4, 2]),
        (json.dumps({"train": [{"a": 1, "label": 1}] * 2, "test": [{"a": 2, "label": 1}]}), {}, [2, 0, 1]),
        (table(30), {"per_split": 4}, [4, 4, 4]),
        (table(30), {"per_split": {"train": 2}}, [2, 10, 10]),
    ],
)
def test_where_splits_come_from(tmp_path, files, options, expected):
    assert sizes(load(tmp_path, files, **options)[1]) == expected


@given(st.lists(st.tuples(st.sampled_from(["a b", "A  B", *"cdefgh"]), st.none() | st.sampled_from("uvw"))))
def test_copies_and_groups_stay_in_one_split(rows):
    tasks = [Task(str(n), {"text": text}, "xy"[n % 2], group) for n, (text, group) in enumerate(rows)]
    splits = in_thirds(tasks, 0, {}).values()
    assert sorted(int(task.id) for each in splits for task in each) == list(range(len(rows)))
    links = [{task.inputs["text"][0].lower() for task in each} | {task.group for task in each} for each in splits]
    assert all(first & second <= {None} for n, first in enumerate(links) for second in links[:n])


@given(st.lists(st.sampled_from("xyz"), max_size=40), st.integers(0, 99))
def test_a_table_is_dealt_whatever_its_order_and_stored_as_it_was_released(labels, seed):
    tasks = [Task(str(n), {"text": str(n)}, label) for n, label in enumerate(labels)]
    assert in_thirds(tasks, seed, {}) == in_thirds(random.Random(seed).sample(tasks, len(tasks)), seed, {})
    assert all(list(task.wire()) == ["id", "inputs", "hidden"] for task in tasks)


def test_validate_shows_what_it_read_and_one_train_task(tmp_path):
    content = "story;text;extra;label\n" + "".join(
        f"s{n // 2};Wo ist das Café für {n};;{['No', 'Yes'][n % 2]}\n" for n in range(12)
    )
    options = {"inputs": ["text"], "group": "story", "showLabels": True}
    task = load(tmp_path, content.encode("cp1252"), **options)[1].splits["train"][0]
    assert Task(**task.wire()).group == f"s{(int(task.id) - 1) // 2}"
    spec = {"models": {"meta": {"name": "offline"}, "task": {"name": "offline"}}}
    spec["domains"] = [{"name": "quiz", "type": "labels", "data": {"path": "table"}, "options": options}]
    workplace = QuickWorkplace(tmp_path)
    workplace.write([{"kind": "EvolutionRun", "metadata": {"name": "quiz"}, "spec": spec}])
    assert f"""\
  Read from:
    table: 12 rows, CSV with semicolons, in cp1252
    inputs: text; label: label; group: story; not used: extra
  The first train task, as the agent gets it:
    domain: "quiz"
    text: "{task.inputs["text"]}"
    labels: ["No", "Yes"]
""" in workplace.command("validate", "run.yaml")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ('{"response": 3.10}', "3.10"),
        ('{"response": 0.12345678901234567891}', "0.12345678901234567891"),
        ('{"response": 2.5}', 2.5),
        ('Well. {"response": "a"} No: {"response": 7}', 7),
        *((f'{{"response": "{tex}"}}', tex) for tex in (r"\frac{1}{2}", r"2 \times \sqrt{\pi}", r"\boxed{\text{a}}")),
        (r'{"response": "\underline{x} \neq \right)"}', r"\underline{x} \neq \right)"),
        (r'{"response": "\\frac \"a\"\nnext\tto \u00e9"}', '\\frac "a"\nnext\tto é'),
        (r'{"response": {"a.go": "\tan := 1\neq := 2"}}', {"a.go": "\tan := 1\neq := 2"}),
        ('<think>Perhaps {"response": "draft"}, or', ""),
        ('Hm. <thinking>\n{"response": "draft"}', ""),
        ('<think>{"response": "draft"}</think>\nfinal', "final"),
        ('So {"response": "draft"}\n</think>\nfinal', "final"),
        ('<think>a</think>{"response": "use <think> and </think>"}', "use <think> and </think>"),
        ('{"response": "use <think> and </think>"}', "use <think> and </think>"),
        ('```json\n{\n  "response": "end with </think>"\n}\n```', "end with </think>"),
    ],
)
def test_the_seed_takes_an_answer_as_it_was_written(reply, answer):
    assert find_response(reply) == answer


async def test_the_reference_page_names_every_member_and_its_example_works(tmp_path):
    page = (Path(__file__).parents[2] / "docs/domains/reference.md").read_text()
    members = [name for kind in (Domain, Handle) for name in vars(kind) if not name.startswith("_")]
    members += [field.name for kind in (Task, Dataset, Grade) for field in dataclasses.fields(kind)]
    assert [name for name in members if f"`{name}" not in page] == []
    exec(page.split("```python")[1].split("```")[0], defined := {})
    domain = defined["Sorting"](defined["SortingOptions"](wordsPerTask=4))
    (tmp_path / "words").write_text("d c b a")
    grade = await domain.grade(domain.load(tmp_path / "words", 0).splits["train"][0], "a b d c", None)
    assert (grade.score, grade.feedback) == (0.5, "Misplaced: ['d', 'c']")


@pytest.mark.parametrize("rows_before", [0, 300])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Где моя посылка", "cp1251"),
        ("我的包裹在哪里", "gbk"),
        *((text, "cp1252") for text in ("à la", "naïve", "€20")),
    ],
)
def test_a_guess_from_a_few_bytes_is_named_with_the_option_that_settles_it(tmp_path, text, encoding, rows_before):
    content = ("text,label\n" + f"{'plain words ' * 70},a\n" * rows_before + f"{text},b\n").encode(encoding)
    assert any("options.encoding" in note for note in load(tmp_path, content)[1].notes)
    assert tasks_of(load(tmp_path, content, encoding=encoding)[1])[-1].inputs == {"text": text}
