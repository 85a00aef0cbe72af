"""What `hyperagents.evolve` makes of Python objects."""

import functools
import math
import re
import subprocess
import sys
import threading
import xml.dom.minidom
from datetime import date
from difflib import SequenceMatcher as Matcher

import pyarrow
import pytest

import hyperagents
from hyperagents.client.evolve import project
from hyperagents.client.evolve.metric import code_for
from hyperagents.client.evolve.rows import as_json_lines
from task_agent import conversation

WEIGHTS = {"a": 0.5}
PATTERN = re.compile("a")


def folded(text):
    return re.sub(r"\W", "", text).lower()


def plain(row, answer: pyarrow.Table, floor=0):
    assert xml.dom.minidom.parseString("<a/>")
    return math.fsum([WEIGHTS[each] for each in folded(answer)]) * Matcher(None, "a", row["label"]).ratio()


def with_an_object(row, answer):
    return 0.5 * bool(PATTERN.search(folded(answer)))


def closure(weight):
    def metric(row, answer):
        return weight

    return metric


@pytest.mark.parametrize(
    ("metric", "travels"),
    [
        (plain, True),
        (closure(0.5), True),
        (with_an_object, False),
        (lambda row, answer: WEIGHTS[folded(answer)], False),
        (functools.partial(plain, floor=1), False),
    ],
)
def test_a_metric_works_in_a_process_that_knows_nothing_of_the_caller(tmp_path, metric, travels):
    code = code_for(metric)
    for name, content in code.files.items():
        (tmp_path / name).write_bytes(content)
    loading = (
        code.files["domain.py"]
        .decode()
        .replace("from hyperagents_domains.labels.metric import ByMetric", "ByMetric = object")
    )
    (tmp_path / "try.py").write_text(loading + "\nprint(Metric.metric({'label': 'a'}, 'A!'))")
    said = subprocess.run([sys.executable, "try.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (said.stdout, code.why_local is None) == ("0.5\n", travels), said.stderr


def test_rows_of_any_kind_become_the_same_lines():
    rows = [{"text": "é\n", "n": 1, "on": date(2030, 1, 2), "gap": None, "list": [1, 2]}]
    expected = '{"text": "é\\n", "n": 1, "on": "2030-01-02", "gap": null, "list": [1, 2]}\n'.encode()
    odd = [rows[0] | {"gap": math.nan, "list": pyarrow.array([1, 2]).to_numpy()}]
    assert {as_json_lines(each) for each in (rows, iter(rows), odd, pyarrow.Table.from_pylist(rows))} == {expected}


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"agent": "my-agnet"}, "there is no folder 'my-agnet'"),
        ({"agent": "prompts/router.md"}, "there is no folder 'prompts/router.md'"),
        ({"agent": " "}, "the prompt is empty"),
        ({"agent": print}, "give a prompt"),
        ({"data": "nowhere.csv"}, "no file or folder"),
        ({"data": []}, "no rows"),
        ({"data": {"text": ["a"]}}, "a dict is no table"),
        ({"data": [("a", "b")]}, "row 1 is a tuple"),
        ({"data": [{"text": object()}]}, "the column 'text' of row 1"),
        ({"label": None}, "give a metric"),
        ({"metric": lambda answer: 1}, "two arguments"),
        ({"metric": closure(threading.Lock())}, "cannot be sent there"),
        ({"model": "openai/gpt-6-luna"}, "budget: give the most"),
        ({"budget": -1}, "^budget: Input should be greater than 0"),
        ({"spec": {"generation": 3}}, "did you mean 'generations'"),
    ],
)
def test_bad_arguments_are_named_and_leave_nothing(tmp_path, changes, said):
    usual = {"agent": "Route the ticket.", "data": [{"text": "a", "label": "b"}], "model": "offline"}
    with pytest.raises(hyperagents.BadInput, match=said):
        hyperagents.evolve(**usual | changes, out=tmp_path / "out", progress=False)
    assert not (tmp_path / "out").exists()


COLD = {"parameters": {"temperature": 0}}


@pytest.mark.parametrize(
    ("model", "spec", "votes"),
    [
        ("openai/gpt-4.1", None, True),
        ({"name": "openai/gpt-4.1"} | COLD, None, False),
        ("openai/gpt-4.1", {"models": {"task": COLD}}, False),
        ({"name": "anthropic/claude-sonnet-5-5"} | COLD, None, True),
        ({"name": "anthropic/claude-haiku-4-5", "parameters": {"temperature": "hot"}}, None, True),
    ],
)
def test_the_seed_votes_unless_its_model_takes_a_temperature_of_0(tmp_path, monkeypatch, model, spec, votes):
    monkeypatch.setattr(project, "run_to_end", lambda manifest, *_, **__: manifest.run.spec.verdict.controls)
    rows = [{"text": "a", "label": "b"}]
    controls = hyperagents.evolve("Route the ticket.", rows, model=model, budget=1, spec=spec, out=tmp_path)
    assert ("Vote" in [each.type for each in controls]) == votes


@pytest.mark.parametrize("prompt", ["Route.", "Summarize", "Translate:", "{text}", "Why?", "分类", "Q: {text}\nA:"])
def test_a_short_prompt_is_a_prompt_and_is_stored_as_it_is(tmp_path, monkeypatch, prompt):
    monkeypatch.setattr(project, "run_to_end", lambda *_, **__: None)
    hyperagents.evolve(prompt, [{"text": "a", "label": "b"}], model="offline", out=tmp_path)
    assert {file.name: file.read_text() for file in (tmp_path / "project/agent").iterdir()} == {"prompt.md": prompt}


def test_the_built_in_seed_fills_placeholders_once():
    inputs = {"domain": "d", "text": "{other} é", "other": 2}
    assert conversation("Route {text}, {other}: {}", inputs) == [{"role": "user", "content": "Route {other} é, 2: {}"}]
    assert conversation("Route {text}", inputs)[1]["content"] == '{"domain": "d", "other": 2}'


def test_importing_the_package_imports_nothing_else():
    script = "import sys, hyperagents; print([m for m in sys.modules if m.startswith(('hyperagents.', 'pydantic'))])"
    assert subprocess.getoutput(f'{sys.executable} -c "{script}"') == "[]"
