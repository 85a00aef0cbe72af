"""The figures behind `watch` and the report, and how both hold up on large and odd archives."""

import asyncio
import contextlib
import io
import re
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from statistics import fmean
from types import SimpleNamespace
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from hyperagents.api.generation import GenerationStatus, Outcome
from hyperagents.api.run import RunStatus
from hyperagents.api.verdict import ControlVerdict, Verdict
from hyperagents.archive import layout, transcripts
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Bucket
from hyperagents.cli.terminal.board import board
from hyperagents.cli.terminal.tree import family_tree
from hyperagents.client import family, progress
from hyperagents.client.locate import locate
from hyperagents.client.run import Run
from hyperagents.viewer.agents import STANDINGS
from hyperagents.viewer.data import documents
from hyperagents.viewer.data.grid import ScoreReader
from hyperagents.viewer.data.open_run import OpenRun
from hyperagents.viewer.page import render_page
from hyperagents.viewer.plots import all_plots
from hyperagents.viewer.tree_layout import spread
from support.large_run import CHILD_TIME, START, LargeRun
from support.manifests import OFFLINE


def chain(index):
    return index - 1


def loaded(objects, store=None, has_engine=None):
    return Run(objects, SimpleNamespace(archive=lambda _: contextlib.nullcontext(store), has_engine=lambda: has_engine))


def printed(view):
    console = Console(file=io.StringIO(), width=100)
    console.print(view)
    return [line.rstrip() for line in console.file.getvalue().splitlines()]


def with_status(objects, index, **changes):
    agents = [a.but(status=a.status.but(**changes)) if a.spec.index == index else a for a in objects.generations]
    return replace(objects, generations=agents)


def test_a_thousand_agents_make_a_page_that_can_be_mailed_and_a_tree_that_can_be_clicked():
    run = LargeRun(999)
    assert len(render_page(loaded(run.objects, run))) < 8_000_000
    plot = all_plots(loaded(run.objects))["tree"]
    marks = sorted((mark["column"], mark["row"] * mark["rowHeight"]) for mark in plot.rows["agents"])
    assert len(marks) == 1000
    assert all(x != next_x or next_y - y > 8.9 for (x, y), (next_x, next_y) in pairwise(marks))
    assert max(y for _, y in marks) < plot.height < 1500
    assert plot.least_width < 1100
    assert len(printed(board(loaded(run.objects), START, height=24))) < 24


def test_a_saved_page_cuts_the_best_lineage_last_and_keeps_both_ends_of_a_text(monkeypatch):
    monkeypatch.setattr(documents, "FOR_OTHER_EDITS", 100_000)
    monkeypatch.setattr(documents, "MOST_TRIALS", 200)
    run = LargeRun(20)
    saved, lineage = asyncio.run(documents.select_documents(run.objects, run, False)), family.best_lineage(run.objects)
    assert {index for index in range(21) if not saved[f"edit/{index}"]["transcript"]["cut"]} == set(lineage)
    other = min(set(range(21)) - set(lineage))
    whole = asyncio.run(run.get(f"jobs/edit-{other}/transcript.md")).decode()
    kept = saved[f"edit/{other}"]["transcript"]
    assert whole == kept["head"] + whole[len(kept["head"]) :][: kept["cut"]] + kept["tail"]
    with_trials = {int(path.split("/")[3]) for path in saved if path.startswith("trial/")}
    assert {0, run.objects.best} <= with_trials <= set(lineage)


def test_following_a_run_reads_only_the_scores_of_new_agents():
    run, reader, read = LargeRun(30, chain), ScoreReader(), []

    async def get(key, most_bytes=None):
        read.append(key)
        return await run.get(key)

    for agents in (30, 31):
        read.clear()
        now = documents.Documents(replace(run.objects, generations=run.objects.generations[:agents]), reader)
        grid = asyncio.run(now.read(SimpleNamespace(get=get), "scores/parity/validation", with_test=False))
    assert read == ["jobs/score-30/result.json"]
    scores = [agent.status.score for agent in run.objects.generations]
    assert [fmean(column["scores"]) for column in grid["columns"]] == scores


def test_an_open_run_fetches_only_the_records_that_have_changed(tmp_path, monkeypatch):
    run, fetched, get = LargeRun(2, chain), [], Bucket.get
    run.write(tmp_path)
    opened = OpenRun(locate(tmp_path, None))
    monkeypatch.setattr(Bucket, "get", lambda bucket, key, *rest: fetched.append(key) or get(bucket, key, *rest))
    assert opened.run is opened.refresh(at_once=True)
    changed = with_status(run.objects, 1, message="changed").agent(1)
    asyncio.run(Bucket(tmp_path).put(layout.record(changed), changed.encode()))
    assert opened.refresh(at_once=True).objects.agent(1).status.message == "changed"
    assert [key for key in fetched if key not in (layout.FORMAT, layout.RUN)] == [layout.record(changed)]


@pytest.mark.parametrize(
    ("sections", "why"),
    [
        ([("assistant", "First."), ("tool", "ok"), ("assistant", "## Summary\n\nDone.")], "## Summary\n\nDone."),
        (
            [("assistant", 'A rule is missing.\nTool call: "bash" {}'), ("assistant", 'Tool call: "bash" {}')],
            "A rule is missing.",
        ),
        ([("assistant", "Nothing to add."), ("NoChange", "the meta agent changed no file")], "Nothing to add."),
        ([("assistant", "Done."), ("printed by the agent", "bye"), ("stopped", "out of time")], "Done."),
        ([("user", "Improve it.")], ""),
    ],
)
def test_why_an_edit_was_made_is_the_meta_agents_last_prose(sections, why):
    assert transcripts.last_words(transcripts.draw([], "", sections)) == why


@pytest.mark.parametrize("has_engine", [True, False])
def test_a_folder_that_nothing_runs_is_not_said_to_be_running(has_engine):
    run = LargeRun(3, chain, generations=5)
    objects = with_status(run.objects, 3, outcome=None, phase="Editing", message="waiting for a free GPU")
    page = render_page(loaded(objects, run, has_engine))
    assert f"<h1>{'Running' if has_engine else 'Stopped'}</h1>" in page
    for words in (objects.run.status.message, "<h2>Now</h2>", "Editing</span> waiting for a free GPU", "min left"):
        assert (words in page) == has_engine


def test_the_page_gives_the_verdicts_doubts_word_for_word_and_adds_none():
    run, figures = (
        LargeRun(1, chain),
        {"difference": 0.2, "low": 0.1, "high": 0.3, "seed_score": 0.4, "best_score": 0.6},
    )
    doubts = {"objections": ["agent 1 does not beat Vote"], "cautions": ["a task costs more", "a <b> helped"]}
    invalid = {"seed_invalid": 0.5, "best_invalid": 0}
    controls = [ControlVerdict(name="Vote", type="Vote", result="NotTested", message="the budget ran out")]
    counts = {"generation": 1, "children": 1, "test_looks": 3}
    verdict = Verdict(result="Improved", convincing=False, controls=controls, **figures, **doubts, **invalid, **counts)
    ended = run.objects.run.but(status=run.objects.run.status.but(phase="Succeeded", verdict=verdict))
    page = render_page(loaded(replace(run.objects, run=ended), run))
    remarks = re.search(r'<ul class="remarks">(.*?)</ul>', page, re.DOTALL)[1]
    assert re.sub("<.*?>", "", remarks).strip().splitlines() == [
        "Not convincing: agent 1 does not beat Vote.",
        "Caution: a task costs more.",
        "Caution: a &lt;b&gt; helped.",
    ]
    assert "Did not run<small>the budget ran out" in page


def test_every_outcome_and_phase_of_an_agent_is_explained():
    phases = get_args(GenerationStatus.model_fields["phase"].annotation)
    assert set(STANDINGS) == {*get_args(Outcome), *phases, "Interrupted"}


def test_a_run_with_no_agent_yet_has_every_view():
    run = LargeRun(0, models={"meta": OFFLINE, "task": OFFLINE})
    objects = RunObjects(run.objects.run.but(status=RunStatus(message="fetching the agent")), [], [])
    page = render_page(loaded(objects, run))
    assert "No verdict yet: fetching the agent" in page
    assert "not a language model" in page
    assert printed(family_tree(loaded(objects)))[0] == "made-up has no agent yet: fetching the agent"
    assert printed(board(loaded(objects), START, 24))[0] == "made-up  Pending  fetching the agent"


def test_the_trees_first_column_leads_to_the_best_agent():
    objects = LargeRun(5, {1: 0, 2: 0, 3: 2, 4: 2, 5: 1}.get).objects
    best = objects.run.status.best.but(generation=5)
    objects = replace(objects, run=objects.run.but(status=objects.run.status.but(best=best)))
    for index in range(6):
        objects = with_status(objects, index, changed_meta_agent=index == 1)
    lines = printed(family_tree(loaded(with_status(objects, 4, score=None))))
    assert [line[:10] for line in lines[:6]] == [
        "●        0",
        "├─●      2",
        "│ ├─●    3",
        "│ ○      4",
        "◆        1",
        "●        5",
    ]


def test_a_long_lineage_stays_in_one_column():
    lines = printed(family_tree(loaded(LargeRun(1100, chain).objects)))
    assert [line[1:6] for line in lines[:1101]] == [f"{index:>5}" for index in range(1101)]


@given(st.lists(st.floats(0, 20), min_size=1, max_size=21))
def test_spread_places_keep_apart_and_in_bounds(wanted):
    places = spread(sorted(wanted), 20)
    assert all(after - before > 0.999 for before, after in pairwise(places))
    assert 0 <= places[0] <= places[-1] <= 20.001


def test_progress_by_spend_follows_the_order_of_finishing_and_counts_what_failures_cost():
    objects = LargeRun(3, chain).objects
    for index, score in enumerate([0.2, 0.8, None, 0.5]):
        objects = with_status(objects, index, score=score)
    steps = progress.by_finish(with_status(objects, 1, finished_at=START + timedelta(days=1)))
    assert [(s.agent.spec.index, s.spent.usd, s.best, round(s.mean, 3)) for s in steps] == [
        (0, 0.5, 0.2, 0.2),
        (2, 1.25, 0.2, 0.2),
        (3, 2.0, 0.5, 0.35),
        (1, 2.75, 0.8, 0.5),
    ]


@pytest.mark.parametrize(
    ("spec", "children_times"),
    [
        ({"generations": 10}, 6),
        ({"generations": 10, "parallelism": 3}, 2),
        ({"generations": 5, "parallelism": 3}, 1),
        ({"generations": 10, "budget": {"usd": 6}}, 2),  # $5.40 for the search, $3.50 spent, $0.75 a child
        ({"generations": 4}, None),
    ],
)
def test_time_left_allows_for_parallelism_and_budget(spec, children_times):
    left = progress.time_left(LargeRun(4, chain, **spec).objects, START)
    assert left == (children_times and children_times * CHILD_TIME)


def test_time_left_counts_down_while_a_child_is_in_flight():
    objects = with_status(LargeRun(4, chain, generations=5).objects, 4, outcome=None, finished_at=None)
    begun = objects.agent(4).metadata.creation_timestamp
    assert progress.time_left(objects, begun + CHILD_TIME / 4) == CHILD_TIME * 3 / 4
    assert progress.time_left(objects, begun + CHILD_TIME * 9) == CHILD_TIME / 10
