"""A user's folder as an agent: the seed, a baseline or an added edit."""

import filecmp
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hyperagents.agents.command_line import named_files
from hyperagents.agents.prompt import PROMPT, TASK_AGENT
from hyperagents.api.base import BadInput
from hyperagents.api.spec import RunSpec
from hyperagents.archive.tree import MOST_FILES_MEASURED, BadTree, File, Tree, read_files
from hyperagents.inputs.privacy.private import Private
from hyperagents.inputs.privacy.selection import CODE, PROSE, Selection, Why, select
from hyperagents.inputs.sources import fetch_with_links, place_within, places_of_domains
from hyperagents.inputs.text_agents import why_not_text
from hyperagents.runtime.settings import SourceSettings

ENTRY_FILES = ("task_agent.py", "meta_agent.py", "prompt.md")


@dataclass(frozen=True)
class AgentFolder:
    tree: Tree
    selection: Selection
    commit: str | None = None


def from_source(spec: RunSpec, where: str, private: Private, settings: SourceSettings, scratch: Path) -> AgentFolder:
    source, control = spec.sources()[where], spec.verdict.agents_by_field().get(where)
    folder, commit = fetch_with_links(source, where, settings, scratch)
    command = (control and control.command) or spec.agent.command
    if not folder.is_dir() and (command or where in spec.other_agents()):
        raise BadInput(f"{where}: it is one file; name the folder that holds it")
    has_task_agent = command or os.path.lexists(folder / TASK_AGENT)
    fix = "name the agent's whole folder" + (", or give the control a command" if control else "")
    if where not in spec.other_agents():
        fix = "name the agent's folder, with subPath if needed, or set spec.agent.command"
    if not has_task_agent and not os.path.lexists(folder / PROMPT):
        raise BadInput(f"{where}: it has no {TASK_AGENT} at its top, and no {PROMPT}; {fix}")
    places = places_of_domains(spec, where, folder.resolve(), settings)
    for field, mount in spec.agent.mounts_by_field().items():
        if place := place_within(mount.source, source, settings):
            if not place.parts:
                raise BadInput(f"{field}: it is the agent's own folder; name a part of that, or another folder")
            places[folder.resolve() / place] = Why.MOUNT
    found = from_folder(folder, private, where, [command, spec.agent.meta_command], places)
    if not has_task_agent and (why := why_not_text(found.tree, spec)):
        raise BadInput(
            f"{where}: it has no {TASK_AGENT} at its top, and is no text agent, since {why}; fix that, or {fix}"
        )
    if not any(domain.code for domain in spec.domains):
        _refuse_if_also_data(found.selection.top, private, where)
    return AgentFolder(found.tree, found.selection, commit)


def from_folder(
    folder: Path,
    private: Private,
    where: str,
    commands: Sequence[Sequence[str] | None] = (),
    places: Mapping[Path, Why] = {},
) -> AgentFolder:
    top = folder.resolve()
    try:
        needed = [*ENTRY_FILES, *(name for argv in commands if argv for name in _programs(argv, top))]
        found = select(top, private, places, needed=needed, most_files=MOST_FILES_MEASURED)
        tree = read_files(top, found.taken, keep_links=True)
    except (BadTree, OSError) as error:
        raise BadInput(
            f"{where}: {error}; remove that from the agent's folder, or list it in spec.agent.mounts"
        ) from None
    if "." in found.left_out:
        raise BadInput(f"{where}: it is a run's output folder; name the folder of an agent's code")
    if name := next((name for name in needed if found.left_out.get(name) == Why.KEY), None):
        fix = "remove it: the run gives agents a key of their own, in OPENAI_API_KEY and the like"
        raise BadInput(f"{where}: {name!r} holds a key, which meta agents would read and the archive would keep; {fix}")
    return AgentFolder(tree, found)


def _programs(argv: Sequence[str], top: Path) -> list[str]:
    """The scripts that a command's arguments name. Data files among the arguments do not count."""
    scripts = {}
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if any(name in argument for argument in argv)]
        for path in (Path(folder, name) for name in names):
            if path.suffix in (*CODE, *PROSE, ""):
                scripts[path.relative_to(top).as_posix()] = File(b"")
    return named_files(argv, scripts)


def _refuse_if_also_data(top: Path, private: Private, where: str) -> None:
    """Refuses an agent that is also a domain's data, even if one is named by a URL and the other by a checkout."""
    ours = top / "task_agent.py"
    for theirs in (data / ours.name for data in private.data):
        if ours.is_file() and theirs.is_file() and filecmp.cmp(ours, theirs, shallow=False):
            fix = "move the data into a folder of its own, and name that, with subPath if needed"
            raise BadInput(f"{where}: it is also a domain's data, so agents would get its held-out labels; {fix}")
