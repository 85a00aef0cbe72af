"""A Python caller's errors name the arguments that they wrote."""

import pytest

import hyperagents
from hyperagents.client.python_words import RUN_WORDS, evolve_words
from hyperagents.sandbox.host import bubblewrap

ROWS = [{"text": f"ticket number {number}", "team": "ab"[number % 2]} for number in range(30)]


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        ({"label": "tema"}, "label: the table has no column 'tema'"),
        ({"generations": -1}, "generations: Input should be"),
        ({"budget": -1}, "budget: Input should be"),
        ({"budget": {"token": 1}}, "budget[\"token\"]: unknown field; did you mean 'tokens'?"),
        ({"spec": {"paralelism": 2}}, 'spec["paralelism"]: unknown field'),
        ({"meta_model": {"apiBase": "http://127.0.0.1:9"}, "budget": 1}, 'meta_model["name"]: this field is required'),
        ({"out": __file__}, f"out: {__file__} cannot be used as a folder"),
    ],
)
def test_evolve_names_its_arguments(tmp_path, arguments, start):
    usual = {"label": "team", "model": "offline", "out": tmp_path / "out", "progress": False}
    with pytest.raises(hyperagents.BadInput) as raised:
        hyperagents.evolve("Route this ticket.", ROWS, **usual | arguments)
    assert str(raised.value).startswith(start)


def test_a_blocked_sandbox_gives_a_remedy_and_pythons_way_round(tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "obstacle", lambda: "bubblewrap fails here")
    monkeypatch.setattr("hyperagents.sandbox.host.remedies.remedy", lambda: "Do this")
    with pytest.raises(hyperagents.BadInput, match=r"Do this\. Or use a cluster, or pass no_sandbox=True on"):
        hyperagents.evolve("Route this.", ROWS, "team", model="offline", preset="code", out=tmp_path / "out")


@pytest.mark.parametrize(
    ("meta_model", "message", "said"),
    [
        (None, "raise spec.models.meta.maxOutputTokens.", 'raise model["maxOutputTokens"].'),
        ("big", "spec.models.meta is refused", "meta_model is refused"),
        (None, "set apiKeyFrom, or under `hyperagents run` the variable KEY", "set the environment variable KEY"),
        (None, "see my/spec.yaml, the.options.txt and --output", "see my/spec.yaml, the.options.txt and --output"),
    ],
)
def test_a_stall_is_put_into_the_callers_words(meta_model, message, said):
    assert evolve_words("small", meta_model, None).say(message) == said


def test_a_manifests_fields_keep_their_names_for_the_caller_who_wrote_them():
    assert RUN_WORDS.say("--out: raise spec.budget.usd") == "out: raise spec.budget.usd"
