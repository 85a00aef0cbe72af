"""Formats figures and untrusted text, in the same way for the terminal and for the page."""

import re
from datetime import timedelta
from typing import NamedTuple

from hyperagents.api.generation import Generation, GenerationStatus
from hyperagents.api.rounds import ENSEMBLE, TASK_AGENT, Round
from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import OFFLINE, RunSpec
from hyperagents.api.spend import Spend
from hyperagents.api.steering import Act
from hyperagents.api.verdict import Verdict


class RoundWords(NamedTuple):
    field: str
    """Its key in `scores -o json`."""
    who: str
    by: str
    suffix: str
    """Follows a domain's name."""


ROUND_WORDS: dict[Round, RoundWords] = {
    TASK_AGENT: RoundWords("domains", "Agent", "", ""),
    ENSEMBLE: RoundWords("ensemble", "The ensemble of agent", ", by the ensemble", " (ensemble)"),
}
ACTS = {
    "Hint": "Hint: {text}",
    "Unhint": "Hint withdrawn: {text}",
    "Quarantine": "Agent {agent} and its descendants were quarantined",
    "Release": "Agent {agent} was released",
    "Add": "The edit {text} of agent {agent} was added",
    "Patience": "Patience was set to {text}",
    "Look": "Test tasks were shown",
}
OFFLINE_NOTICE = "The `offline` model is a keyword-rule learner, not a language model."
# GitHub obeys a log line that begins with `::`, and `##[` anywhere in a line. Azure Pipelines obeys `##vso[`.
LOG_COMMAND = re.compile(r"^[ \t]*:(?=:)|##(?=(?:vso)?\[)", re.MULTILINE | re.IGNORECASE)


def visible(text: str) -> str:
    """Escapes control characters, and characters that hide text or reverse its direction."""
    return re.sub(r"[^\n\t -~]", lambda found: repr(found[0])[1:-1], text)


def for_logs(text: str) -> str:
    """Safe for a terminal, and for the log of a CI service."""
    return LOG_COMMAND.sub(r"\g<0> ", visible(text))


def uses_offline(spec: RunSpec) -> bool:
    return any(model.name == OFFLINE for model in spec.models.values())


def earlier_run(run: EvolutionRun) -> str | None:
    """The run that this one continues."""
    if run.status.prepared and run.status.prepared.inheritance:
        seed = run.status.prepared.inheritance.seed
        return f"{seed.run}, whose agent {seed.index} is the seed"
    return (run.spec.continues.run or run.spec.continues.archive) if run.spec.continues else None


def dollars(usd: float) -> str:
    return f"${usd:,.{6 if 0 < usd < 0.001 else 4 if 0 < usd < 0.1 else 2}f}"


def money(spend: Spend) -> str:
    return f"{spend.tokens:,} tokens" + (f", {dollars(spend.usd)}" if spend.usd else "")


def duration(time: timedelta) -> str:
    seconds = max(0, round(time.total_seconds()))
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 90:
        return f"{seconds} s"
    if hours >= 48:
        return f"{hours // 24} d {hours % 24} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def gist(message: str) -> str:
    """Shortens a message to what failed and its last line, which in a traceback gives the cause."""
    first, *rest = message.strip().split("\n")
    return f"{first.partition(': ')[0]}: {rest[-1].strip()}" if rest else first


def sentence(text: str) -> str:
    return text.removesuffix(".") + "."


def score_in_words(status: GenerationStatus) -> str:
    """The score as text, with its basis if it is an estimate. Empty if the agent has no score."""
    if status.score is None:
        return ""
    return f"{status.score:.3f} ({status.score_basis})" if status.is_estimated else f"{status.score:.3f}"


def edit_remarks(agent: Generation) -> list[str]:
    """What a reader would not expect of the edit that made the agent. Its message says if only the editor changed."""
    spec, status = agent.spec, agent.status
    remarks = [] if spec.editor_from is None else [f"made by {whose(spec.editor_from)}"]
    if spec.inherited:
        remarks.append(f"inherited: {spec.inherited.in_words}")
    if status.changed_meta_agent and not status.changed_only_editor:
        remarks.append("changed its editor")
    if pasted := pasted_tasks(status):
        remarks.append(f"has {pasted:,} train {'task' if pasted == 1 else 'tasks'} pasted in")
    return remarks


def whose(agent: int) -> str:
    return f"agent {agent}'s editor" if agent else "the seed's editor"


def pasted_tasks(status: GenerationStatus) -> int:
    """Of the train tasks that the agent's stages have scored."""
    return sum(split.pasted.tasks for splits in status.domains.values() for split in splits.values() if split.pasted)


def standing(agent: Generation, is_at_rest: bool) -> str:
    """The agent's outcome. Without one, its phase, or `Interrupted` if the search has stopped."""
    return agent.status.outcome or ("Interrupted" if is_at_rest else agent.status.phase)


def doubt(verdict: Verdict) -> str:
    """The qualifier that must be shown with the verdict's result, if there is one."""
    if verdict.outdated:
        return "outdated"
    return "not convincing" if verdict.result == "Improved" and verdict.convincing is False else ""


def result_in_words(verdict: Verdict) -> str:
    return ", ".join(filter(None, ("Not tested" if verdict.result == "NotTested" else verdict.result, doubt(verdict))))


def act_in_words(act: Act) -> str:
    return ACTS[act.kind].format(text=" ".join(act.text.split()), agent=act.agent)
