"""The user's own agents besides the seed: the verdict's baselines, and edits that are added to the search."""

import asyncio
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.api.run import Prepared, PreparedAgent
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.archive.history import History
from hyperagents.archive.store import Store, read
from hyperagents.inputs import text_agents
from hyperagents.inputs.agent_folder import from_source
from hyperagents.inputs.datasets import LoadedDomain
from hyperagents.inputs.privacy.ignored import notices
from hyperagents.inputs.privacy.private import Private
from hyperagents.records.orders import Members
from hyperagents.runtime.settings import SourceSettings


def title(spec: RunSpec, where: str) -> str:
    if control := spec.verdict.agents_by_field().get(where):
        return f"the baseline {control.title}"
    return f"the edit {spec.steering.additions_by_field()[where].name}"


async def with_other_agents(
    prepared: Prepared, spec: RunSpec, private: Private, settings: SourceSettings, store: Store, scratch: Path
) -> Prepared:
    """Archives the baselines and added edits.

    An agent keeps its commit, and therefore its trials, if its files are unchanged or can no longer be read.
    """
    said = list(prepared.notices)

    async def archived(where: str, name: str, before: Sequence[PreparedAgent] | None) -> PreparedAgent:
        source = spec.other_agents()[where]
        known = next((each for each in before or () if each.name == name), None)
        is_same_source = known is not None and known.request == source.hashed()
        if known and is_same_source and not source.is_local:
            return known
        try:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            found = await asyncio.to_thread(from_source, spec, where, private, settings, folder)
        except Blocked:
            if known and is_same_source:
                return known
            raise
        said.extend(notices(found.selection, title(spec, where)))
        control = spec.verdict.agents_by_field().get(where)
        is_text = text_agents.is_text_agent(found.tree, spec) and not (control and control.command)
        if is_text:
            said.extend(text_agents.check_placeholders(found.tree, text_agents.input_names(private.tasks), where))
        if is_text and control:
            text_agents.check_domains(prepared.domains, where)
        with History(Path(tempfile.mkdtemp(dir=scratch))) as history:
            commit = history.commit(found.tree, None, name)
            if known and known.tree == history.tree_id(commit):
                return known.but(request=source.hashed(), is_text=is_text or None)
            await history.save(store, commit, None)
            tree = history.tree_id(commit)
        return PreparedAgent(name=name, request=source.hashed(), commit=commit, tree=tree, is_text=is_text or None)

    controls = [
        await archived(where, each.title, prepared.controls) for where, each in spec.verdict.agents_by_field().items()
    ]
    additions = [
        await archived(where, each.name, prepared.additions)
        for where, each in spec.steering.additions_by_field().items()
    ]
    return prepared.but(controls=controls or None, additions=additions or None, notices=said)


async def check_members(spec: RunSpec, domains: list[LoadedDomain], store: Store) -> None:
    """Predictions from another run mean something only on the very same tasks."""
    for field in (field for field in spec.other_runs() if field.startswith("spec.search")):
        borrowed = await read(store, layout.MEMBERS, Members)
        for domain in (each.prepared for each in domains if each.prepared.sizes["train"]):
            if borrowed and borrowed.digests.get(domain.name) != domain.digest:
                fix = "give it that run's name, data, options and splitSeed"
                raise BadInput(f"{field}: that run did not have the domain {domain.name}; {fix}")
