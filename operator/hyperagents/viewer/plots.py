"""The plots of a run: each is a chart and the rows that fill it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from hyperagents.api.base import Json
from hyperagents.api.generation import Generation
from hyperagents.api.spend import Spend
from hyperagents.client import progress, wording
from hyperagents.client.cost import agent_costs
from hyperagents.client.family import best_lineage
from hyperagents.client.line import RunInLine
from hyperagents.client.run import Run
from hyperagents.viewer import charts, tree_layout
from hyperagents.viewer.agents import origin, score_name, tip
from hyperagents.viewer.data.front import cost_front
from hyperagents.viewer.data.splits import split_rows

MOST_BARS = 100
# The smallest row and column. Beyond them the tree grows and scrolls, so that every agent stays clickable.
LEAST_ROW, LEAST_COLUMN = 9, 14
MOST_ROW, USUAL_TREE_HEIGHT = 40, 700
LEAST_NUMBERED_ROW = 23
SHAPES = {"diamond": "A diamond changed its editor.", "square": "A square is inherited from the run before."}
PALE = "A pale mark was evaluated on only some of the tasks."


@dataclass(frozen=True)
class Plot:
    title: str
    chart: Json
    rows: dict[str, list[Json]]
    note: str = ""
    height: int = 230
    least_width: int = 0

    def wire(self) -> Json:
        spec = self.chart | {"datasets": self.rows, "height": self.height, "description": self.title}
        return {"title": self.title, "note": self.note, "leastWidth": self.least_width, "spec": spec}


def all_plots(run: Run, line: Sequence[RunInLine] = ()) -> dict[str, Plot]:
    """By name. A plot that would be empty is left out."""
    plots = {
        "by-child": _by_child(run),
        "by-spend": _by_spend(run),
        "front": _front(run),
        "tree": _tree(run),
        "splits": _splits(run),
        "spend": _spend(run),
        "line": _line(line),
    }
    return {name: plot for name, plot in plots.items() if plot}


def side_by_side(runs: Mapping[str, Run]) -> dict[str, Plot]:
    """Each run's best score so far. Dollars are compared only if every run has a price."""
    by_child = {name: progress.by_child(run.objects) for name, run in runs.items()}
    by_finish = {name: progress.by_finish(run.objects) for name, run in runs.items()}
    if not any(by_child.values()):
        return {}
    is_priced = all(steps[-1].spent.usd for steps in by_finish.values() if steps)
    unit, format = _unit(is_priced)
    children = [{"run": name, "x": s.agent.spec.index, "score": s.best} for name in runs for s in by_child[name]]
    spent = [{"run": name, "x": _amount(s.spent, is_priced), "score": s.best} for name in runs for s in by_finish[name]]
    return {
        "by-child": Plot("Best score by child", charts.runs("Child", charts.COUNT), {"best": children}),
        "by-spend": Plot(f"Best score by {unit}", charts.runs(f"{unit.title()}s spent", format), {"best": spent}),
    }


def _unit(is_priced: bool) -> tuple[str, str]:
    return ("dollar", charts.DOLLARS) if is_priced else ("token", charts.TOKENS)


def _amount(spend: Spend, is_priced: bool) -> float:
    return spend.usd if is_priced else spend.tokens


def _mark(run: Run, agent: Generation) -> Json:
    shape = "square" if origin(run, agent) else "diamond" if agent.status.changed_meta_agent else "circle"
    mark = {"agent": agent.spec.index, "score": progress.shown_score(agent, run.objects), "shape": shape}
    return mark | {"estimated": agent.status.is_estimated, "tip": tip(run, agent)}


def _dot_size(agents: int) -> int:
    return 70 if agents <= 60 else 36 if agents <= 250 else 16


def _key(marks: Sequence[Json]) -> str:
    shapes = {mark["shape"] for mark in marks}
    return " ".join(
        [said for shape, said in SHAPES.items() if shape in shapes] + [PALE] * any(mark["estimated"] for mark in marks)
    )


def _by_child(run: Run) -> Plot | None:
    if not (steps := progress.by_child(run.objects)):
        return None
    chart = charts.progress("Child", charts.COUNT, score_name(run))
    return _progress("Score by child", chart, [(step.agent.spec.index, step) for step in steps], run)


def _by_spend(run: Run) -> Plot | None:
    if not (steps := progress.by_finish(run.objects)) or not steps[-1].spent.tokens:
        return None
    is_priced = bool(steps[-1].spent.usd)
    unit, format = _unit(is_priced)
    chart = charts.progress(f"{unit.title()}s spent", format, score_name(run))
    return _progress(f"Score by {unit}", chart, [(_amount(step.spent, is_priced), step) for step in steps], run)


def _progress(title: str, chart: Json, placed: Sequence[tuple[float, progress.SearchPoint]], run: Run) -> Plot:
    lineage, size = set(best_lineage(run.objects)), _dot_size(len(placed))
    marks = [_mark(run, step.agent) | {"x": x, "size": size} for x, step in placed]
    marks = [mark for mark in marks if mark["score"] is not None]
    ancestors = [mark | {"size": max(size, 60) + 30} for mark in marks if mark["agent"] in lineage]
    rows = {
        "agents": [mark for mark in marks if mark["agent"] not in lineage],
        "ancestors": ancestors,
        "best": [{"kind": "Best", "x": x, "score": step.best} for x, step in placed],
        "lines": [{"kind": "Mean", "x": x, "score": round(step.mean, 5)} for x, step in placed],
    }
    rows["lines"] += [{"kind": "Best's lineage", "x": mark["x"], "score": mark["score"]} for mark in ancestors]
    return Plot(title, chart, rows, _key(marks))


def _front(run: Run) -> Plot | None:
    points = cost_front(run.objects)
    if not any(point.tokens for point in points):
        return None
    is_priced, size, marks = any(point.usd for point in points), _dot_size(len(points)), list[Json]()
    for point in points:
        kind = {0: "Seed", run.objects.best: "Best"}.get(point.agent, "Front" if point.is_on_front else "Others")
        mark = _mark(run, run.objects.agent(point.agent)) | {
            "x": point.usd if is_priced else point.tokens,
            "kind": kind,
        }
        cost = wording.money(Spend(usd=point.usd, tokens=round(point.tokens)))
        sized = {"Others": size, "Front": max(size, 30) + 30}.get(kind, 170)
        marks.append(mark | {"tip": f"{mark['tip']}, {cost} a task", "size": sized, "front": point.is_on_front})
    unit, format = _unit(is_priced)
    chart = charts.front(f"{unit.title()}s for a train task", format, score_name(run))
    rows = {"front": [mark for mark in marks if mark["front"]], "agents": sorted(marks, key=lambda mark: mark["size"])}
    return Plot("Score against cost", chart, rows, "The line joins the agents that no other beats on both.")


def _tree(run: Run) -> Plot | None:
    if not (places := tree_layout.places(run)):
        return None
    columns, rows = (max(place[axis] for place in places.values()) for axis in (0, 1))
    row_height = min(MOST_ROW, max(LEAST_ROW, USUAL_TREE_HEIGHT / max(1, rows)))
    lineage, marks, edges = set(best_lineage(run.objects)), [], []
    for agent in run.objects.generations:
        index, parent = agent.spec.index, agent.spec.parent
        place = dict(zip(("column", "row"), places[index], strict=True))
        marks.append(_mark(run, agent) | place | {"rowHeight": row_height, "columns": max(1, columns)})
        if parent is not None and parent in places:
            start = dict(zip(("fromColumn", "fromRow"), places[parent], strict=True))
            edges.append(place | start | {"lineage": index in lineage})
    scores = [mark["score"] for mark in marks if mark["score"] is not None]
    middle = (min(scores) + max(scores)) / 2 if scores else 0

    def ink(mark: Json) -> str:
        if mark["score"] is None:
            return "#7b8594"
        return charts.INK if mark["estimated"] else "#10151d" if mark["score"] > middle else "#ffffff"

    filled = {
        "agents": marks,
        "edges": sorted(edges, key=lambda edge: edge["lineage"]),
        "best": [mark for mark in marks if lineage and mark["agent"] == run.objects.best],
        "numbers": [mark | {"ink": ink(mark)} for mark in marks if row_height >= LEAST_NUMBERED_ROW],
    }
    note = f"The orange line leads to the best, agent {run.objects.best}. " if lineage else ""
    note += f"An empty circle has no score{', or is quarantined' if run.objects.quarantined else ''}. {_key(marks)}"
    height, width = round(rows * row_height) + 44, round(columns) * LEAST_COLUMN + 48
    return Plot("The archive", charts.tree(score_name(run)), filled, note.strip(), height, width)


def _splits(run: Run) -> Plot | None:
    if not (rows := split_rows(run.objects)):
        return None
    best, scores = f"Agent {run.objects.best}", []
    for row in rows:
        for kind, found in (("Seed", row.seed), (best, row.best)):
            if found and found.score is not None:
                name = f"{row.domain}, {row.split}"
                words = f"{kind} on {name}: {found.score:.3f}, on {found.scored:,} tasks"
                scores.append({"name": name, "kind": kind, "score": found.score, "tasks": found.scored, "tip": words})
    is_uneven = any(row.seed and row.seed.scored != row.best.scored for row in rows)
    note = "No line joins two scores that are on different tasks." if is_uneven else ""
    return Plot("Score by domain and split", charts.splits(best), {"scores": scores}, note, 36 * len(rows))


def _line(line: Sequence[RunInLine]) -> Plot | None:
    scores = []
    for place, run in enumerate(line):
        if (verdict := run.verdict) and verdict.difference is not None:
            day = f"{run.finished_at:%Y-%m-%d}" if run.finished_at else ""
            for kind, score in (("Seed", verdict.seed_score), ("Best", verdict.best_score)):
                words = f"{kind} of {run.name}: {score:.3f}, on {verdict.tasks:,} test tasks"
                scores.append({"run": f"{place}|{run.name}|{day}", "kind": kind, "score": score, "tip": words})
    note = "Test sets differ between runs, so only the gap between a run's own two marks is a fair measure."
    return Plot("Score over time", charts.line(), {"scores": scores}, note, 190) if scores else None


def _spend(run: Run) -> Plot | None:
    costs = agent_costs(run.objects)
    if not any(each.total.tokens for each in costs):
        return None
    is_priced, size, bars = any(each.total.usd for each in costs), math.ceil(len(costs) / MOST_BARS), []
    for group in (costs[start : start + size] for start in range(0, len(costs), size)):
        edit = fmean(_amount(each.edit, is_priced) for each in group)
        total = fmean(_amount(each.total, is_priced) for each in group)
        first, last = group[0].generation, group[-1].generation
        who = f"Agent {first}" if first == last else f"Agents {first} to {last}"
        for kind, bottom, top in (("Edit", 0, edit), ("Scoring", edit, total)):
            amount = wording.dollars(top - bottom) if is_priced else f"{top - bottom:,.0f} tokens"
            place = {"x": first - 0.36, "end": first - 0.36 + 0.72 * len(group), "bottom": bottom, "top": top}
            bars.append(place | {"kind": kind, "tip": f"{who}, {kind.lower()}: {amount}"})
    unit, format = _unit(is_priced)
    note = f"Each bar is the mean of {size} agents." if size > 1 else ""
    return Plot("Spend by agent", charts.spend("Agent", f"{unit.title()}s", format), {"bars": bars}, note)
