"""Agents as the page describes them."""

from hyperagents.api.base import SPLITS, Json
from hyperagents.api.evaluation import SplitScore
from hyperagents.api.generation import Generation
from hyperagents.api.inheritance import Origin
from hyperagents.client import family
from hyperagents.client.run import Run
from hyperagents.client.wording import ROUND_WORDS, edit_remarks, money, score_in_words, standing, visible

# Each outcome and phase of an agent: its name in plain words, and what that means.
STANDINGS = {
    "Scored": ("Scored", "It passed every stage that it was evaluated on."),
    "StoppedEarly": (
        "Stopped early",
        "It did too poorly on its first tasks to get the rest. It can still be a parent.",
    ),
    "NoGain": ("No gain", "It did no better than its parent on the few tasks that its edit aimed at or tried."),
    "NoChange": ("No change", "The editor changed no file, so there was nothing to score."),
    "Broken": ("Broken", "The edit left no agent that can run."),
    "Unscored": ("Unscored", "Its Jobs could not finish, so it has no score."),
    "Pending": ("Pending", "Its edit has not begun."),
    "Editing": ("Editing", "The editor is making it."),
    "Evaluating": ("Evaluating", "It is being scored."),
    "Interrupted": ("Interrupted", "The run stopped before it was finished."),
    "Done": ("Done", "It has ended."),
}


def score_name(run: Run) -> str:
    """Says which split the search ranks by, so that nobody takes that score for a test score."""
    prepared = run.status.prepared
    splits = {domain.selection_split for domain in prepared.searched} if prepared else set()
    return f"{splits.pop().title()} score" if len(splits) == 1 else "Search score"


def standing_in(run: Run, agent: Generation) -> str:
    return standing(agent, is_at_rest=not agent.status.outcome and run.is_at_rest())


def origin(run: Run, agent: Generation) -> Origin | None:
    """Which agent it was in the run that this one continues."""
    inheritance = run.status.prepared.inheritance if run.status.prepared else None
    return inheritance.seed if inheritance and not agent.spec.index else agent.spec.inherited


def tip(run: Run, agent: Generation) -> str:
    facts = [f"Agent {agent.spec.index}", STANDINGS[standing_in(run, agent)][0]]
    if agent.status.rank is not None:
        facts.append(score_in_words(agent.status) or "too few tasks for a score")
    if agent.spec.index in run.objects.quarantined:
        facts.append("quarantined")
    if agent.status.changed_meta_agent:
        facts.append("changed its editor")
    if came := origin(run, agent):
        facts.append(f"inherited from {came.run}")
    return ", ".join(facts)


def quarantined(run: Run) -> dict[int, int]:
    """Maps each quarantined agent to the agent that the user named: itself or an ancestor."""
    found: dict[int, int] = {}
    for agent in run.objects.generations:  # a parent comes before its children
        index, parent = agent.spec.index, agent.spec.parent
        if index in run.spec.steering.quarantine:
            found[index] = index
        elif parent in found:
            found[index] = found[parent]
    return found


def _figures(found: SplitScore) -> list[float | None]:
    pasted = [found.pasted.tasks, found.without_pasted().score] if found.pasted else []
    return [found.score, found.scored, found.invalid, *pasted]


def agent_facts(run: Run) -> dict[int, Json]:
    """What an agent's panel shows without reading the archive."""
    children, barred = family.children_of(run.objects), quarantined(run)
    return {
        (index := agent.spec.index): {
            "parent": agent.spec.parent,
            "children": children[index],
            "standing": (stands := standing_in(run, agent)),
            "message": "" if stands == "Interrupted" else visible(agent.status.message),
            "dropped": visible(agent.status.dropped or ""),
            "score": agent.status.score,
            "scoreBasis": agent.status.score_basis,
            "scoreInWords": score_in_words(agent.status),
            "hasFiles": bool(agent.status.commit),
            "changedMetaAgent": bool(agent.status.changed_meta_agent),
            "remarks": edit_remarks(agent),
            "editor": agent.status.editor,
            "madeBy": agent.status.made_by,
            "editorFrom": agent.spec.editor_from,
            "inheritsFrom": agent.status.inherits_from,
            "hinted": bool(agent.status.hinted),
            "added": agent.spec.added,
            "inherited": came.in_words if (came := origin(run, agent)) else None,
            "quarantinedWith": barred.get(index),
            "spend": money(agent.status.spend),
            "scores": [
                [f"{domain}{ROUND_WORDS[round].suffix}, {split}", *_figures(found)]
                for round, domains in agent.status.tables().items()
                for domain, splits in domains.items()
                for split in SPLITS
                if (found := splits.get(split))
            ],
        }
        for agent in run.objects.generations
    }
