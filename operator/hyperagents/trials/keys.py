"""Digests of all that decides an answer or a grade. A trial is stored with them, and a successor reuses it by them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points, version
from typing import Any

from hyperagents.agents.few_shot import FewShotAgent
from hyperagents.agents.roles import AgentOfFiles
from hyperagents.agents.text_agent import TextAgent
from hyperagents.api.judges import JUDGE, SECOND_JUDGE
from hyperagents.api.limits import Limits
from hyperagents.api.run import Packages, Prepared
from hyperagents.api.spec import EMBEDDING, RunSpec
from hyperagents.archive.tree import digest_of
from hyperagents.domain import Domain, Task
from hyperagents.domain.registry import ENTRY_POINTS
from hyperagents.domain.traits import is_conversation
from hyperagents.gateway.accounts.allowance import limits_in_force
from hyperagents.gateway.protocol import AccountRequest
from hyperagents.records.call import Call
from hyperagents.records.fault import Cause
from hyperagents.records.trial import Keys, TrialRecord
from hyperagents.trials.grading import Grading
from hyperagents.trials.judge_replies import digest, model_identity

# Raise it when a release sends the same agent's request differently, so that no earlier answer is reused.
WAY_OF_ASKING = 1


def agent_identity(agent: AgentOfFiles | FewShotAgent, grading: Grading, prepared: Prepared) -> Any:
    """Its files and how it is started. None if that cannot be known. An agent in the worker has only its text."""
    if isinstance(agent, FewShotAgent):
        return {"instruction": agent.instruction, "examples": agent.examples}
    if isinstance(agent, TextAgent):
        return {"text": digest_of(agent.tree)}
    if not all(each.digest for each in prepared.mounts or ()):  # a volume claim, whose files may change unseen
        return None
    spec = grading.spec
    sandbox = spec.sandbox.under(spec.domain(grading.prepared.name).sandbox)
    further = {*(spec.agent.models or ()), EMBEDDING} & spec.models.keys()
    return {
        "files": digest_of(agent.tree),
        "command": getattr(agent, "argv", None),
        "env": sorted((spec.agent.env or {}).items()),
        "packages": _packages(prepared.packages),
        "mounts": sorted((each.name, each.digest, each.file) for each in prepared.mounts or ()),
        "services": sorted(
            (
                each.name,
                each.url,
                sorted(each.allow),
                each.timeout_seconds,
                each.headers_from and each.headers_from.name,
            )
            for each in spec.agent.services or ()
        ),
        "models": _models(spec, further),
        "image": sandbox.image or grading.prepared.sandbox_image,
        "resources": [sandbox.resources and sandbox.resources.limits, sandbox.shared_memory, sandbox.max_processes],
    }


@dataclass(frozen=True)
class KeyMaker:
    """For one contender on one domain."""

    grading: Grading
    agent: Any
    """What `agent_identity` gives."""
    role: str
    samples: int = 1

    @cached_property
    def setup(self) -> str:
        """All that decides an answer, but for the task."""
        grading, spec, prepared = self.grading, self.grading.spec, self.grading.prepared
        parts = [WAY_OF_ASKING, self.agent, self.samples, model_identity(spec.models[self.role]), prepared.name]
        parts += [prepared.task_limits.wire(), prepared.task_timeout_seconds]
        if self._domain_takes_part:
            user = model_identity(spec.models[spec.user_role]) if grading.domain.has_user else None
            hosts = spec.domain(prepared.name).allow_hosts
            parts += [self._domains_code, user, hosts and hosts.wire()]
        return digest(parts, sort_keys=True)

    def row(self, task: Task) -> str:
        """The order of the inputs counts, since the agent gets them in it."""
        conditions = None
        if self._domain_takes_part and (conditions := self.grading.domain.attempt_conditions(task)) is None:
            conditions = [task.id, task.hidden, task.group, self._domains_settings]
        return digest([task.inputs, task.scenario, task.containers and task.containers.wire(), conditions])

    def label(self, task: Task) -> str:
        return digest(task.hidden)[:8]

    def of_attempt(self, task: Task, record: TrialRecord) -> Keys:
        """`record` is not graded yet, so any judge in it was asked by the domain's `attempt`."""
        consulted = sorted({call.role for call in record.trace.calls if call.by == "grader"})
        keys = Keys(setup=self.setup, row=self.row(task), label=self.label(task), consulted=consulted or None)
        return keys.but(extras=self.extras(keys, record))

    def extras(self, keys: Keys, record: TrialRecord) -> str | None:
        """What decided this answer, and does not decide all: a judge that it met, or a limit that stopped it."""
        spec, faults = self.grading.spec, (record.trial.fault, record.trace.stopped_by)
        parts: list[Any] = [_models(spec, keys.consulted)] if keys.consulted else []
        if any(each and each.cause is Cause.OVER_LIMIT for each in faults):
            limits, price = self._limits_in_force(), spec.models[self.role].price
            parts += [limits.wire(), price and price.wire()]
        return digest(parts, sort_keys=True) if parts else None

    def is_within_limits(self, record: TrialRecord) -> bool:
        """A task's default limits are a share of the budget, which may be smaller now."""
        limits, used = self._limits_in_force(), record.trial.usage
        if record.trial.fault or not used:
            return True
        return all(
            not most or n / self.samples <= most for n, most in ((used.usd, limits.usd), (used.tokens, limits.tokens))
        )

    def grade(self, task: Task, calls: Iterable[Call]) -> str | None:
        """None for a grade that is free to make again."""
        grading, prepared = self.grading, self.grading.prepared
        judge = SECOND_JUDGE if grading.by_second_judge else JUDGE
        asked = {call.role for call in calls if call.by == "grader"}
        if not (asked or grading.needs_sandbox):
            return None
        models = [_models(grading.spec, asked - {JUDGE, SECOND_JUDGE}), *_models(grading.spec, [judge]).values()]
        grader = [prepared.grader, prepared.grader_settings and prepared.grader_settings.wire()]
        settings = [self._domains_code, self._domains_settings, models, grader]
        return digest([self.row(task), task.hidden, task.complaint, task.group, settings], sort_keys=True)

    def _limits_in_force(self) -> Limits:
        terms = AccountRequest(account="", kind="trial", role=self.role, limits=self.grading.prepared.task_limits)
        return limits_in_force(terms, self.grading.spec.budget)

    @property
    def _domain_takes_part(self) -> bool:
        """Whether the domain does more in an attempt than hand over the inputs."""
        domain = self.grading.domain
        return type(domain).attempt is not Domain.attempt or is_conversation(domain) or domain.has_containers

    @cached_property
    def _domains_settings(self) -> str:
        options = self.grading.spec.domain(self.grading.prepared.name).options
        return digest([options, self.grading.domain.facts], sort_keys=True)

    @cached_property
    def _domains_code(self) -> Any:
        prepared = self.grading.prepared
        asked = self.grading.spec.domain(prepared.name)
        kind = asked.type or asked.name
        installed = () if prepared.code else entry_points(group=ENTRY_POINTS, name=kind)
        versions = [version("hyperagents"), *(each.dist.version for each in installed if each.dist)]
        return [kind, prepared.code, _packages(prepared.packages), versions, asked.worker_image]


def _models(spec: RunSpec, roles: Iterable[str]) -> dict[str, Any]:
    return {role: model_identity(spec.models[role]) for role in roles if role in spec.models}


def _packages(packages: Packages | None) -> str | None:
    return (packages.contents or packages.digest) if packages else None
