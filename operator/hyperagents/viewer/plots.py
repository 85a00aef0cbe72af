"""The report's plots."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from hyperagents.api.generation import Generation
from hyperagents.api.spend import Spend
from hyperagents.client import course
from hyperagents.client.cost import agent_costs
from hyperagents.client.family import best_lineage
from hyperagents.client.front import cost_front
from hyperagents.client.run import Run
from hyperagents.client.splits import split_rows
from hyperagents.viewer.axes import CHARACTER_WIDTH, RIGHT, Axis, Frame, legend, like, stroke
from hyperagents.viewer.drawing import Box, Drawing, Label, Line, Mark, Point
from hyperagents.viewer.tree_plot import tip, tree_plot

HALF_WIDTH, HEIGHT = 520, 320
SPLIT_HEIGHT = 30
MOST_BARS = 100


def all_plots(run: Run) -> dict[str, Drawing]:
    """By name. A plot that would be empty is left out."""
    plots = {
        "by-child": _by_child(run),
        "by-spend": _by_spend(run),
        "front": _front(run),
        "tree": tree_plot(run),
        "splits": _splits(run),
        "spend": _spend(run),
    }
    return {name: plot for name, plot in plots.items() if plot}


def _by_child(run: Run) -> Drawing | None:
    if not (steps := course.by_child(run.objects)):
        return None
    places = [step.agent.spec.index for step in steps]
    axis = Axis.over(0, places[-1], least_step=1, tight=True)
    return _progress("Score by child", "Child", axis, places, steps, run)


def _by_spend(run: Run) -> Drawing | None:
    if not (steps := course.by_finish(run.objects)) or not steps[-1].spent.tokens:
        return None
    priced = bool(steps[-1].spent.usd)
    places = [_amount(step.spent, priced) for step in steps]
    title, x_title = ("Score by dollar", "Dollars spent") if priced else ("Score by token", "Tokens spent")
    return _progress(title, x_title, _money_axis(places[-1], priced, tight=True), places, steps, run)


def _front(run: Run) -> Drawing | None:
    points = cost_front(run.objects)
    if not any(point.tokens for point in points):
        return None
    priced = any(point.usd for point in points)
    places = [point.usd if priced else point.tokens for point in points]
    frame = Frame(HALF_WIDTH, HEIGHT, _money_axis(max(places), priced), Axis.over(0, 1, least_step=0.01))
    marks = [
        Mark(*frame.at(place, each.score), 4, "best" if each.is_on_front else "faint", agent=each.agent)
        for place, each in zip(places, points, strict=True)
    ]
    front = Line(_stairs([(mark.x, mark.y) for mark in marks if mark.colour == "best"]), "best", 2)
    shapes = [*frame.shapes("Dollars a task" if priced else "Tokens a task", "Score"), front, *marks]
    return Drawing("Score against cost", HALF_WIDTH, HEIGHT, shapes)


def _amount(spend: Spend, priced: bool) -> float:
    return spend.usd if priced else spend.tokens


def _money_axis(most: float, priced: bool, *, tight: bool = False) -> Axis:
    return Axis.over(0, most, least_step=1e-6 if priced else 1, prefix="$" if priced else "", tight=tight)


def _progress(
    title: str, x_title: str, axis: Axis, places: Sequence[float], steps: Sequence[course.SearchPoint], run: Run
) -> Drawing:
    scores = [step.agent.status.score for step in steps if step.agent.status.score is not None]
    low, high = (min(scores), max(scores)) if len(set(scores)) > 1 else (0, 1)
    frame = Frame(HALF_WIDTH, HEIGHT, axis, Axis.over(low, high, least_step=0.01))
    radius, lineage = 4 if len(scores) <= 60 else 3 if len(scores) <= 250 else 2, best_lineage(run.objects)

    def mark(place: float, agent: Generation) -> Mark:
        index, (x, y) = agent.spec.index, frame.at(place, agent.status.score or 0)
        size, colour = (max(4, radius + 1), "lineage") if index in lineage else (radius, "faint")
        outline = "paper" if size > 2 else colour
        return Mark(x, y, size, colour, outline, bool(agent.status.changed_meta_agent), index, tip(agent))

    placed = list(zip(places, steps, strict=True))
    marks = {s.agent.spec.index: mark(place, s.agent) for place, s in placed if s.agent.status.score is not None}
    ancestors = [marks.pop(index) for index in lineage if index in marks]
    keys = [(stroke("best"), "Best"), (stroke("mean"), "Mean"), (stroke("lineage"), "Best's lineage")]
    if any(each.diamond for each in (*marks.values(), *ancestors)):
        keys.append((like(Mark(0, 0, 4, "faint", diamond=True)), "Meta changed"))
    shapes = [
        *frame.shapes(x_title, "Score"),
        *legend(keys, HALF_WIDTH),
        *marks.values(),
        Line([frame.at(place, step.mean) for place, step in placed], "mean", 2),
        Line(_stairs([frame.at(place, step.best) for place, step in placed]), "best", 2),
        Line([(each.x, each.y) for each in ancestors], "lineage", 1.5),
        *ancestors,
    ]
    return Drawing(title, HALF_WIDTH, HEIGHT, shapes)


def _stairs(points: Sequence[Point]) -> list[Point]:
    corners = (corner for (_, low), (x, high) in pairwise(points) if high != low for corner in ((x, low), (x, high)))
    return [points[0], *corners, points[-1]]


def _splits(run: Run) -> Drawing | None:
    if not (rows := split_rows(run.objects)):
        return None
    names = [f"{row.domain}, {row.split}" for row in rows]
    left = 24 + CHARACTER_WIDTH * max(map(len, names))
    width, bottom = max(HALF_WIDTH, left + 260), 28 + SPLIT_HEIGHT * len(rows)

    def x_of(score: float | None) -> float:
        return left + (score or 0) * (width - left - RIGHT)

    seed, best = Mark(0, 0, 5, "paper", "muted"), Mark(0, 0, 5.5, "best")
    shapes = legend([(like(seed), "Seed"), (like(best), f"Agent {run.objects.best}")], width)
    for tick in (number / 5 for number in range(6)):
        shapes.append(Line([(x_of(tick), 28), (x_of(tick), bottom)], "grid"))
        shapes.append(Label(x_of(tick), bottom + 14, f"{tick:.1f}", anchor="middle"))
    for number, (name, row) in enumerate(zip(names, rows, strict=True)):
        y, end = 28 + SPLIT_HEIGHT * (number + 0.5), x_of(row.best.score)
        shapes.append(Label(left - 16, y, name, "ink" if row.split == "test" else "muted", "end"))
        if row.seed:
            start = x_of(row.seed.score)
            shapes += [Line([(start, y), (end, y)], "faint", 2), replace(seed, x=start, y=y)]
        shapes.append(replace(best, x=end, y=y))
    return Drawing("Score by domain and split", width, bottom + 26, shapes)


def _spend(run: Run) -> Drawing | None:
    costs = agent_costs(run.objects)
    if not any(each.total.tokens for each in costs):
        return None
    priced, size = any(each.total.usd for each in costs), math.ceil(len(costs) / MOST_BARS)
    groups = [costs[start : start + size] for start in range(0, len(costs), size)]
    edits = [fmean(_amount(each.edit, priced) for each in group) for group in groups]
    totals = [fmean(_amount(each.total, priced) for each in group) for group in groups]
    across = replace(Axis.over(0, costs[-1].generation, least_step=1, tight=True), padding=0.6)
    frame = Frame(HALF_WIDTH, HEIGHT, across, _money_axis(max(totals), priced))

    shapes = frame.shapes(
        "Agent" if size == 1 else f"Agent (each bar is the mean of {size})", "Dollars" if priced else "Tokens"
    )
    shapes += legend([(stroke("best", 8), "Edit"), (stroke("faint", 8), "Scoring")], HALF_WIDTH)
    for group, edit, total in zip(groups, edits, totals, strict=True):
        for height, colour in ((total, "faint"), (edit, "best")):
            x, y = frame.at(group[0].generation - 0.36, height)
            right, bottom = frame.at(group[0].generation - 0.36 + 0.72 * len(group), 0)
            shapes.append(Box(x, y, right - x, bottom - y, colour))
    return Drawing("Spend by agent", HALF_WIDTH, HEIGHT, shapes)
