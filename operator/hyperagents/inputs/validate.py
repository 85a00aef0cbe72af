"""Checks a manifest without running it, and estimates what its budget buys."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from hyperagents.agents.prompt import Prompt
from hyperagents.agents.variables import check_variables
from hyperagents.api.base import Json, Split
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import PreparedDomain
from hyperagents.api.source import Source
from hyperagents.api.spend import Spend
from hyperagents.archive.store import Bucket
from hyperagents.archive.succession import copy_from_other_runs
from hyperagents.archive.transcripts import section_of
from hyperagents.domain.registry import check_judges, make_domain
from hyperagents.domain.traits import asks_once
from hyperagents.gateway.providers import pricing, vision
from hyperagents.gateway.providers.models import check_model
from hyperagents.gateway.providers.retirement import retirement_warning
from hyperagents.inputs import heritage, inherited, mounts, other_agents, production, seed
from hyperagents.inputs.agent_folder import from_source
from hyperagents.inputs.datasets import LoadedDomain, load_domain, private_of, roles_that_see, select_code
from hyperagents.inputs.earlier_data import earlier_data
from hyperagents.inputs.estimate import (
    VerdictPlan,
    checking_cost,
    edit_tokens,
    plan_verdict,
    scoring_cost,
    users_cost,
    usual_calls,
    usual_turns,
)
from hyperagents.inputs.judges import check_second_judge
from hyperagents.inputs.manifest import Manifest
from hyperagents.inputs.other_agents import check_members
from hyperagents.inputs.privacy.ignored import notices
from hyperagents.inputs.privacy.private import Private
from hyperagents.inputs.recipients import recipients
from hyperagents.records.media import ImagePart, for_agent, in_words
from hyperagents.records.orders import PrepareOrder
from hyperagents.records.task import Task
from hyperagents.runtime.scratch import scratch_folder
from hyperagents.runtime.settings import SourceSettings
from hyperagents.search.stages import SEARCH_SPLITS, check_stages, planned_tasks

__all__ = ["Findings", "ReadDomain", "VerdictPlan", "edit_tokens", "validate"]


@dataclass(frozen=True)
class ReadDomain:
    prepared: PreparedDomain
    """With all of its notes."""
    origins: list[str]
    example: Json | None
    """What the agent gets for the first train task, or for a text agent the messages, by role.

    None where there is no such task, or the domain builds the inputs itself.
    """


@dataclass(frozen=True)
class Findings:
    domains: list[ReadDomain]
    unread: list[str]
    """The fields of sources that are not on this machine."""
    warnings: list[str]
    recipients: Mapping[str, Sequence[str]]
    """By provider or host, the roles in which it will be sent the data's text."""
    child: Spend | None
    """About what a child costs, if all the data was read."""
    affordable: int | None
    """None without a limit or an estimate."""
    verdict: VerdictPlan | None = None
    calls: int = 1
    """The most that those estimates assume for a task."""
    selected: Sequence[str] = ()
    """What is left out of the user's folders and why, and what is taken though git ignores it."""
    turns: int = 0
    """The most messages that the estimates assume for a simulated user."""
    users: Spend | None = None
    """The simulated users' part of `child`."""
    checking: Spend | None = None
    """About what it costs to check the judges against people's ratings."""
    inherited: int | None = None
    """For a successor, how many agents besides the seed are scored before any child is made."""


def validate(manifest: Manifest, *, fetch: bool) -> Findings:
    spec = manifest.run.spec
    unread = [field for field, source in spec.sources().items() if not _can_read(source, manifest, fetch)]
    elsewhere = [field for field, other in spec.other_runs().items() if other.run or "://" in str(other.archive)]
    check_variables(spec.agent)
    loaded, agent, about_source, has_baseline = [], None, list[str](), False
    with scratch_folder() as folder:
        settings, store = manifest.mount_sources(folder / "mounts"), Bucket(folder)
        borrowed = None if elsewhere else asyncio.run(copy_from_other_runs(manifest.run, manifest.archive_of, store))
        ancestry = asyncio.run(inherited.ancestry_for(spec, store))
        for index, domain in enumerate(spec.domains):
            where = f"spec.domains[{index}]"
            if not any(field.startswith(where) for field in unread) and "spec.continues" not in elsewhere:
                earlier = asyncio.run(earlier_data(spec, index, store))
                loaded.append(load_domain(spec, index, settings, folder, ancestry, earlier=earlier))
                continue
            if not (domain.code or domain.worker_image or domain.requirements):
                check_judges(make_domain(domain, None, where), spec, where)
            if domain.stages:
                check_stages(domain.stages, f"{where}.stages")
        check_second_judge(spec, [each.prepared for each in loaded])
        private, selections = private_of(settings, loaded), {}
        if "spec.agent.source" not in unread and borrowed:
            agent = asyncio.run(_checked_seed(manifest, borrowed, loaded, private, settings, folder))
            selections["the agent"] = agent.selection
            if spec.continues and spec.agent.source:
                in_use = production.read(spec, agent, private, settings, folder)
                about_source, has_baseline = in_use.notices, bool(in_use.differing)
        elif production.is_gone(spec, manifest.folder):
            about_source = [production.GONE]
        elif spec.agent.source and seed.FIELD not in unread:
            selections["the agent"] = from_source(spec, seed.FIELD, private, settings, folder).selection
        for where, mount in spec.agent.mounts_by_field().items():
            if where not in unread:
                selections[f"the mount {mount.name}"] = mounts.read(spec, where, private, settings, folder).selection
        for where in (where for where in spec.other_agents() if where not in unread):
            found = from_source(spec, where, private, settings, folder)
            selections[other_agents.title(spec, where)] = found.selection
        for read in loaded:
            if read.code and read.read_from[-1].is_dir():
                selections[f"the code of {read.prepared.name}"] = select_code(read.read_from[-1], settings)
        selected = [line for what, each in selections.items() if each for line in notices(each, what, in_full=True)]
    unread += elsewhere
    prompt = Prompt.of(agent.tree) if agent and agent.is_text else None
    warnings = [*(agent.notices if agent and (prompt or spec.continues) else ()), *about_source]
    for role, model in spec.models.items():
        check_model(role, model, spec.budget)
        if warning := retirement_warning(model.name, date.today()):
            warnings.append(f"spec.models.{role}.name: {warning}; name a current model")
    for role in roles_that_see(spec, loaded):
        if vision.listed_vision(spec.models[role]) is False:
            raise Blocked(Reason.MODEL_REFUSED, vision.refusal(role, spec.models[role]))
    for each in (domain.prepared for domain in loaded):
        if each.containers and not each.sizes["test"]:
            warnings.append(f"{each.name} has no test task, so no verdict will cover it; see its sizes and taskList")
    domains = [_as_read(domain, prompt) for domain in loaded]
    sent_to = recipients(spec, [each.domain for each in loaded])
    if len(loaded) < len(spec.domains):
        return Findings(domains, unread, warnings, sent_to, None, None, selected=selected)
    scoring = sum(
        (scoring_cost(spec, domain, _planned(domain, split)) for domain in loaded for split in SEARCH_SPLITS), Spend()
    )
    child = scoring + pricing.cost_at(pricing.price(spec.models["meta"]), *edit_tokens(spec))
    checking = sum((checking_cost(spec, domain) for domain in loaded), Spend())
    others = None
    if agent and agent.inherited:
        others = heritage.count_to_score(agent.inherited, spec, agent.editor_paths, agent.tree)
    start = sum([scoring] * (1 + (others or 0)), checking)
    limits = ((spec.budget.usd, start.usd, child.usd), (spec.budget.tokens, start.tokens, child.tokens))
    share = 1 - spec.budget.verdict_share
    bought = [max(0, int((limit * share - first) / each)) for limit, first, each in limits if limit and each]
    calls = max(usual_calls(each.domain) for each in loaded)
    affordable = min(bought, default=None)
    turns, verdict = (
        max(usual_turns(each.domain) for each in loaded),
        plan_verdict(spec, loaded, has_baseline=has_baseline),
    )
    users = sum((users_cost(spec, each, _planned(each, split)) for each in loaded for split in SEARCH_SPLITS), Spend())
    return Findings(
        domains, unread, warnings, sent_to, child, affordable, verdict, calls, selected, turns, users, checking, others
    )


def _as_read(loaded: LoadedDomain, prompt: Prompt | None) -> ReadDomain:
    train = loaded.dataset.splits.get("train")
    example = {"domain": loaded.prepared.name} | train[0].inputs if train and asks_once(loaded.domain) else None
    if example and prompt:
        sent = list(map(section_of, Prompt(prompt.text).messages(for_agent(example, ImagePart))))
        is_chat = len(dict(sent)) < len(sent)
        example = {f"{number} {role}" if is_chat else role: text for number, (role, text) in enumerate(sent, 1)}
    elif example:
        example = in_words(example)
    return ReadDomain(loaded.prepared.but(notes=list(loaded.dataset.notes)), list(loaded.dataset.origins), example)


async def _checked_seed(
    manifest: Manifest,
    borrowed: PrepareOrder,
    loaded: list[LoadedDomain],
    private: Private,
    settings: SourceSettings,
    scratch: Path,
) -> seed.Seed:
    spec, store = manifest.run.spec, Bucket(scratch)
    await check_members(spec, loaded, store)
    return await seed.load(spec, borrowed, private, settings, store, scratch, [each.prepared for each in loaded])


def _can_read(source: Source, manifest: Manifest, fetch: bool) -> bool:
    if source.config_map:
        return source.config_map.name in manifest.config_maps
    return bool(source.path or (fetch and (source.url or source.git)))


def _planned(domain: LoadedDomain, split: Split) -> Sequence[Task]:
    return domain.dataset.splits.get(split, ())[: planned_tasks(domain.prepared, split)]
