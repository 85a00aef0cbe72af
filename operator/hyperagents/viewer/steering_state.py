"""What a live page shows beside its forms: the current steering, and what must happen before the run applies it."""

from hyperagents.api.base import Json
from hyperagents.client.restart import restart
from hyperagents.client.run import Run
from hyperagents.client.wording import visible
from hyperagents.viewer.data import next_steps


def steering_state(run: Run, has_engine: bool | None) -> Json:
    steering = run.spec.steering
    children = {each.spec.added: each.spec.index for each in run.objects.generations if each.spec.added}
    return {
        "hints": [{"text": each, "shown": visible(each)} for each in steering.hints],
        "quarantine": steering.quarantine,
        "edits": [
            {"name": each.name, "parent": each.parent, "agent": children.get(each.name)} for each in steering.add
        ],
        "patience": run.spec.search.patience,
        "wait": _wait(run, has_engine),
        "lookCost": _look_cost(run),
    }


def answer(kind: str, run: Run, has_engine: bool | None, remarks: list[str], *, has_changed: bool) -> Json:
    """What a form says once its action is stored."""
    if kind == "look":  # it needs no engine
        return {"words": "Revealed.", "command": None, "waits": False}
    stored = "Saved." if has_changed else "The run already has this, so nothing was changed."
    stored += "".join(visible(f" {each[0].upper()}{each[1:]}.") for each in remarks)
    wait = _wait(run, has_engine, is_for_later_edits=kind in ("hint", "unhint", "patience"))
    if not wait:
        return {"words": stored, "command": None, "waits": False}
    return wait | {"words": f"{stored} {wait['words']}", "waits": True}


def _wait(run: Run, has_engine: bool | None, *, is_for_later_edits: bool = True) -> Json | None:
    """What the user must do before steering takes effect, or None if the run applies it by itself.

    A quarantine or a person's edit takes effect even if the search may make no more children.
    """
    phase = run.status.phase
    limit = next_steps.limit_reached(run) if is_for_later_edits else None
    needs = {
        "Succeeded": limit and f"It makes no more edits unless you {limit}.",
        "Stalled": "First fix the cause, which is at the top of this page.",
        "Failed": "First fix the cause, which is at the top of this page.",
        "Suspended": "First set suspend to false in its manifest.",
    }.get(phase)
    state = {"Succeeded": "has finished", "Failed": "has failed", "Stalled": "is stalled", "Suspended": "is suspended"}
    opening = f"This run {state.get(phase, 'is stopped')}"
    if has_engine is not False:
        return {"words": f"{opening}. {needs}", "command": None} if needs else None
    again = restart(run.status, run.location)
    sentences = (f"{opening}, and must be started again to act on steering.", needs, f"Start it {again.words}:")
    return {"words": " ".join(filter(None, sentences)), "command": visible(again.command)}


def _look_cost(run: Run) -> str:
    if not (cost := next_steps.look_cost(run)):
        return "They were revealed before, which counted as a look. Seeing them again costs the verdict nothing more."
    stricter, usual = (f"{100 * level:.4g}%" for level in (cost.level_with_it, cost.level_without_it))
    return (
        f"Revealing them is recorded as look {cost.look} at the test split, and cannot be undone. To be convincing, "
        f"this run's next verdict will then need its {stricter} interval above zero, in place of its {usual} interval."
    )
