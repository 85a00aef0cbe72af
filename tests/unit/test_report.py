"""The figures behind `watch` and the report, and how both hold up on large and odd archives."""

import asyncio
import contextlib
import io
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from hyperagents.api.run import RunStatus
from hyperagents.archive.objects import RunObjects
from hyperagents.cli.terminal.board import board
from hyperagents.cli.terminal.tree import family_tree
from hyperagents.client import course, family
from hyperagents.client.details import load_details
from hyperagents.client.run import Run
from hyperagents.viewer.drawing import Mark
from hyperagents.viewer.page import render_page
from hyperagents.viewer.tree_plot import spread, tree_plot
from support.large_run import CHILD_TIME, START, LargeRun
from support.manifests import OFFLINE


def chain(index):
    return index - 1


def loaded(objects, store=None):
    return Run(objects, SimpleNamespace(archive=lambda _: contextlib.nullcontext(store)))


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
    plot = tree_plot(loaded(run.objects))
    marks = sorted((s.x, s.y, s.radius) for s in plot.shapes if isinstance(s, Mark) and s.agent is not None)
    assert len(marks) == 1000
    assert all(x != next_x or next_y - y > 2 * radius > 7 for (x, y, radius), (next_x, next_y, _) in pairwise(marks))
    assert plot.width * plot.height < 1100 * 1500
    assert len(printed(board(loaded(run.objects), START, height=24))) < 24


def test_a_text_that_is_cut_keeps_both_ends_and_the_best_lineage_is_cut_last():
    run = LargeRun(100)
    details, lineage = asyncio.run(load_details(run.objects, run)), family.best_lineage(run.objects)
    assert {index for index, each in details.items() if not each["transcript"]["cut"]} == set(lineage)
    other = min(details.keys() - set(lineage))
    whole, kept = asyncio.run(run.get(f"jobs/edit-{other}/transcript.md")).decode(), details[other]["transcript"]
    assert whole == kept["head"] + whole[len(kept["head"]) :][: kept["cut"]] + kept["tail"]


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
    steps = course.by_finish(with_status(objects, 1, finished_at=START + timedelta(days=1)))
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
    left = course.time_left(LargeRun(4, chain, **spec).objects, START)
    assert left == (children_times and children_times * CHILD_TIME)


def test_time_left_counts_down_while_a_child_is_in_flight():
    objects = with_status(LargeRun(4, chain, generations=5).objects, 4, outcome=None, finished_at=None)
    begun = objects.agent(4).metadata.creation_timestamp
    assert course.time_left(objects, begun + CHILD_TIME / 4) == CHILD_TIME * 3 / 4
    assert course.time_left(objects, begun + CHILD_TIME * 9) == CHILD_TIME / 10
