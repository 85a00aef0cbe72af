"""What a page shows at one time: its parts as HTML, its plots, and the facts that its script needs."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from hyperagents.api.base import Json
from hyperagents.api.spec import RunSpec
from hyperagents.api.verdict import Verdict
from hyperagents.client import cost as costs
from hyperagents.client import family, progress, wording
from hyperagents.client.editors import editor_rows
from hyperagents.client.line import RunInLine
from hyperagents.client.renewal import how_to_renew
from hyperagents.client.restart import kept_manifest
from hyperagents.client.run import Run
from hyperagents.viewer import agents
from hyperagents.viewer.data.grid import sheets
from hyperagents.viewer.data.splits import split_rows
from hyperagents.viewer.plots import all_plots, side_by_side


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("hyperagents.viewer", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: wording.visible(value) if type(value) is str else value,
    )
    words = (wording.act_in_words, wording.dollars, wording.duration, wording.gist, wording.money, wording.sentence)
    environment.filters |= {each.__name__: each for each in (*words, wording.doubt, wording.result_in_words)}
    return environment


def notice(spec: RunSpec) -> str:
    """What the page and each plot's file must say of the models."""
    return wording.OFFLINE_NOTICE.replace("`", "") if wording.uses_offline(spec) else ""


def headline(run: Run, has_engine: bool | None) -> str:
    """The run's state in a word. The stored phase still says Running after the engine has stopped."""
    status = run.status
    if status.phase == "Succeeded" and status.verdict:
        return "Outdated" if status.verdict.outdated else status.verdict.result
    return "Stopped" if has_engine is False and status.phase in ("Pending", "Running") else status.phase


def current_verdict(run: Run) -> Verdict | None:
    """None while the search continues, or if the verdict's agent is no longer the best."""
    verdict = run.verdict
    return verdict if run.status.phase == "Succeeded" and verdict and not verdict.outdated else None


def run_state(run: Run, cost: costs.Cost, has_engine: bool | None, line: Sequence[RunInLine] = ()) -> Json:
    objects, status, now = run.objects, run.status, datetime.now(UTC)
    result, lineage = headline(run, has_engine), family.best_lineage(objects)
    is_stopped, facts = run.is_at_rest(), agents.agent_facts(run)
    parts = _blocks(
        "run_parts.html",
        spec=run.spec,
        status=status,
        result=result,
        verdict=(verdict := current_verdict(run)),
        renewal=how_to_renew(status, run.location),
        is_by_evolve=bool(kept_manifest(run.location)) and not run.spec.continues,
        is_stopped=is_stopped,
        has_estimates=any(each.status.is_estimated for each in objects.generations),
        facts=facts,
        score_name=agents.score_name(run),
        agents=objects.generations,
        unfinished=[each for each in objects.generations if not each.status.outcome],
        scoring=[each for each in objects.evaluations if not each.status.is_over],
        standings=agents.STANDINGS,
        quarantined=agents.quarantined(run),
        best=objects.best,
        children_wanted=objects.children_wanted,
        lineage=lineage,
        line=line,
        splits=split_rows(objects),
        editors=editor_rows(objects),
        best_editor=objects.agent(objects.best).status.editor if status.best else None,
        cost=cost,
        spent={"Model": costs.by_model(cost, objects), "Purpose": costs.by_purpose(cost)},
        cost_in_words=costs.in_words(cost, objects),
        notice=notice(run.spec),
        taken=progress.time_taken(objects, now) if status.phase == "Succeeded" else None,
        left=None if is_stopped else progress.time_left(objects, now),
    )
    return {
        "title": f"{run.name}: {wording.result_in_words(verdict) if verdict else result}",
        "parts": parts,
        "plots": {name: plot.wire() for name, plot in all_plots(run, line).items()},
        "agents": facts,
        "standings": agents.STANDINGS,
        "scoreName": agents.score_name(run),
        "best": objects.best if status.best else None,
        "lineage": lineage,
        "continues": bool(run.spec.continues),
        "verdict": status.verdict and status.verdict.wire() | {"inWords": wording.result_in_words(status.verdict)},
        "sheets": [f"{domain}/{split}" for domain, split in sheets(objects)],
    }


def runs_state(runs: Mapping[str, Run]) -> Json:
    """Several runs side by side, by the names to show."""
    rows = [
        (name, run, headline(run, run.has_engine()), current_verdict(run), agents.score_name(run))
        for name, run in runs.items()
    ]
    notices = {notice(run.spec) for run in runs.values()} - {""}
    return {
        "title": f"{len(runs)} runs",
        "parts": _blocks("runs_parts.html", rows=rows, notices=notices),
        "plots": {name: plot.wire() for name, plot in side_by_side(runs).items()},
    }


def _blocks(file: str, **values: object) -> dict[str, str]:
    template = templates().get_template(file)
    context = template.new_context(values | {"show": templates().get_template("macros.html").module})
    return {name: "".join(render(context)).strip() for name, render in template.blocks.items()}
