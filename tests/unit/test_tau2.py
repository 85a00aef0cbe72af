"""What the domain tau2 does without the benchmark. tests/heavy/test_tau2.py has the rest."""

import json

import pytest

from hyperagents.domain import BadInput, Grade, ToolCall, Trajectory
from hyperagents_domains.tau2.domain import Tau2, Tau2Options
from hyperagents_domains.tau2.rewards import why_ended_early

FILES = {
    "domains/retail/policy.md": "Be kind.",
    "domains/retail/db.json": "{}",
    "domains/retail/tasks.json": json.dumps([{"id": "0"}, {"id": "1"}]),
    "domains/retail/split_tasks.json": json.dumps({"train": ["0"], "test": ["1"]}),
    "user_simulator/simulation_guidelines.md": "Play a customer.",
}


def load(folder, files):
    for name, text in files.items():
        if text is not None:
            (path := folder / "data/tau2" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    return Tau2(Tau2Options(domain="retail")).load(folder, 0)


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        (dict.fromkeys(FILES), "it has no folder data/tau2/domains"),
        ({"domains/retail/db.json": None}, "it lacks domains/retail/db.json"),
        ({"domains/retail/tasks.json": "version https://git-lfs"}, "tasks.json is not JSON"),
        ({"domains/retail/tasks.json": '[{"id": "0"}]'}, "names the task '1', which tasks.json lacks"),
        ({}, r"tau2-bench is not installed; give the domain requirements: \[.tau2 @ git\+https"),
    ],
)
def test_what_is_missing_is_named(tmp_path, changed, said):
    with pytest.raises(BadInput, match=said):
        load(tmp_path, FILES | changed)


def test_the_unrelated_package_of_the_same_name_is_recognised_without_being_imported(tmp_path, monkeypatch):
    (tmp_path / "tau2").mkdir()
    (tmp_path / "tau2/__init__.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(BadInput, match="the tau2 on PyPI is an unrelated package"):
        load(tmp_path, FILES)


@pytest.mark.parametrize(
    ("turns", "calls", "errors", "ended_by", "said"),
    [
        (51, 39, 9, "user", None),  # 199 steps
        (51, 40, 9, "user", "200 steps"),
        (1, 0, 10, "user", "10 tool calls failed"),
        (1, 0, 0, "limit", "200 steps"),
        (1, 0, 0, "agent", None),
    ],
)
def test_tau2s_limits_on_steps_and_errors(turns, calls, errors, ended_by, said):
    turn = [{"role": "assistant", "content": "Yes?"}, {"role": "user", "content": "Help."}]
    made = [ToolCall(name="look")] * calls + [ToolCall(name="look", is_error=True, by="user")] * errors
    found = why_ended_early(Trajectory(messages=turn * (turns + 1), tool_calls=made, ended_by=ended_by))
    assert said in found if said else found is None


def test_a_check_forgives_a_task_that_doing_nothing_passes_but_not_a_failing_reference():
    domain = Tau2(Tau2Options(domain="airline"))
    assert domain.check_grades(Grade(1), Grade(1)) is None
    assert "the reference answer scores 0" in domain.check_grades(Grade(0), Grade(0))
