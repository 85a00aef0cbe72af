"""Detects whether a project's data is an export of traces, and finds the agent that they should improve."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path

from hyperagents.agents.prompt import PROMPT
from hyperagents.api.base import BadInput, Json
from hyperagents.api.controls import ControlType
from hyperagents.api.spec import DomainSpec
from hyperagents.domain import Guess
from hyperagents.domain.registry import make_domain
from hyperagents.inputs.init.agents import TOOLS, FoundAgent, is_sure
from hyperagents.inputs.init.data import FLAGS, MOST_TRIED, candidates, with_flags
from hyperagents.inputs.init.lines import Remarks, some
from hyperagents.inputs.init.project import Project
from hyperagents.trials.controls import why_inapplicable

TRACES = "traces"
"""The domain's type, and its name too: a later run knows a conversation by its id only under the same name."""
INPUT = "messages"
OWN_OPTIONS = ("feedback", "rubric")
USUAL_CONTROLS: tuple[ControlType, ...] = ("FewShot", "Vote")
PLAIN_PROMPT = "You are a helpful assistant."
TEXT_SUFFIXES = (".md", ".txt", ".yaml", ".yml", ".j2", ".prompt")
MOST_TEXTS = 100


@dataclass(frozen=True)
class FoundTraces:
    path: Path
    guesses: Sequence[Guess]
    prompt: str | None
    controls: Sequence[ControlType]


def are_traces(path: Path) -> bool:
    return make_domain(DomainSpec(name=TRACES), None, "init").recognizes(path)


def controls_for(path: Path, options: Json) -> list[ControlType]:
    """Those of the usual controls that can run on these traces. With one that cannot, no gain would be convincing."""
    try:
        domain = make_domain(DomainSpec(name=TRACES, options=options), None, "init")
        train = domain.load(path, 0).splits["train"]
    except BadInput:  # the run reports it
        return []
    return [type for type in USUAL_CONTROLS if not why_inapplicable(type, domain, train)]


def find_traces(home: Project, given: Path | None, options: Json, forced: bool, remarks: Remarks) -> FoundTraces | None:
    """A flag about columns means that the data is a table."""
    own = [FLAGS[name] for name in options if name in OWN_OPTIONS] + ["--traces"] * forced
    if for_tables := [FLAGS[name] for name in options if name not in OWN_OPTIONS]:
        if own:
            raise BadInput(f"{own[0]} is for traces, and {for_tables[0]} for a table; give one of them")
        return None
    places = [Path(os.path.abspath(given))] if given else candidates(home)[:MOST_TRIED]
    path = next((each for each in places if each.exists() and ((forced and given) or are_traces(each))), None)
    if not path:
        if own and (not given or given.exists()):
            fix = "give an export with --data" + ("" if forced else ", and --traces to read a file of chats as one")
            raise BadInput(f"{own[0]} is for traces, and none are found in {given or home.folder}; {fix}")
        return None
    remarks.guesses.append(f"Tasks: the turns of the conversations in {path.name}. For a table, give --label.")
    if rivals := [str(each.relative_to(home.folder)) for each in places if each != path]:
        fix = "--data settles it, and takes a folder if traces and ratings are in several files"
        remarks.doubts.append(f"The tasks could also be {some(rivals)}. {fix}.")
    domain = make_domain(DomainSpec(name=TRACES, options=options), None, "init")
    try:
        guesses = domain.guess_options(path)
        controls = controls_for(path, options | {guess.option: guess.value for guess in guesses})
        return FoundTraces(path, guesses, domain.recorded_prompt(path), controls)
    except BadInput as error:
        raise BadInput(with_flags(str(error))) from None


def own_agent(found: FoundAgent | None, traces: FoundTraces, is_chosen: bool, remarks: Remarks) -> FoundAgent | None:
    """None unless the project has an agent that may have made the traces, or the user chose one."""
    if not found:
        return None
    if found.project.folder == traces.path.resolve():
        raise BadInput(
            f"the traces lie among the agent's own files in {traces.path}, where it could read the replies; "
            "move them into a folder of their own, such as traces/, or give --kind seed"
        )
    is_related = bool(traces.prompt) and _has_prompt(found, traces.prompt or "")
    if not (is_chosen or is_related) and (found.kind in TOOLS or not is_sure(found)):
        remarks.doubts.append(f"{found.mark} is taken not to be the traces' agent. If it is, give --kind {found.kind}.")
        return None
    if traces.prompt and not is_related:
        remarks.doubts.append(
            f"The agent of {found.mark} has little of the traces' system prompt, and may be another agent. "
            "To start from the recorded prompt, give --kind seed."
        )
    if found.kind != "prompt":
        remarks.doubts.append(
            f"The agent must take the conversation from the input `{INPUT}`, and any tools from $HYPERAGENTS_TOOLS. "
            "To improve only the recorded prompt, give --kind seed."
        )
    return found


def new_agent(home: Project, traces: FoundTraces, remarks: Remarks) -> FoundAgent:
    """A prompt in a folder that does not exist yet, so that it replaces nothing and has no traces beside it."""
    names = (f"agent-{number}" if number > 1 else "agent" for number in count(1))
    folder = next(home.folder / name for name in names if not os.path.lexists(home.folder / name))
    what = (
        "the traces' commonest system prompt" if traces.prompt else "a plain one, as the traces share no system prompt"
    )
    remarks.guesses.append(f"Seed: {folder.name}/{PROMPT} is written with {what}.")
    return FoundAgent(Project(folder), "prompt", PROMPT)


def write_seed(agent: FoundAgent, traces: FoundTraces) -> None:
    agent.project.folder.mkdir()
    (agent.project.folder / PROMPT).write_bytes(
        f"{(traces.prompt or PLAIN_PROMPT).rstrip()}\n".encode(errors="replace")
    )


def _has_prompt(agent: FoundAgent, prompt: str) -> bool:
    """Whether one of its files has most of the prompt's pairs of words."""
    project, wanted = agent.project, _pairs(prompt)
    names = [PROMPT] if agent.kind == "prompt" else [name for name in project.files if name.endswith(TEXT_SUFFIXES)]
    texts = [*map(project.text, names[:MOST_TEXTS]), *project.sources.values()]
    return any(len(wanted & _pairs(text)) >= len(wanted) / 2 for text in texts)


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(re.findall(r"\w+", text.casefold())))
