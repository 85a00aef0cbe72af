"""Has the embedded engine score one agent of a check."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from hyperagents.api.agent import AgentSpec
from hyperagents.api.base import BadInput, Metadata
from hyperagents.api.controls import ControlRun
from hyperagents.api.evaluation import Evaluation, EvaluationSpec
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import EvolutionRun, Prepared, RunStatus
from hyperagents.api.search import MetaAgentSpec, Search
from hyperagents.api.source import Source
from hyperagents.api.spec import OFFLINE, Model, RunSpec
from hyperagents.archive.journal import read_balance
from hyperagents.archive.store import Bucket
from hyperagents.archive.tree import write_tree
from hyperagents.archive.trials import require_graded
from hyperagents.client.check.data import Data
from hyperagents.client.check.sides import IN_TRIALS, Side
from hyperagents.embedded.scoring import score_seed
from hyperagents.inputs.manifest import Manifest
from hyperagents.reconcile.names import short_name
from hyperagents.records.trial_faults import common_fault
from hyperagents.runtime.settings import SandboxSettings
from hyperagents.verdict.comparison import Tries


@dataclass(frozen=True)
class Scored:
    tries: dict[str, Tries]
    """By domain. Empty if the agent does not start."""
    failure: str | None
    """Why the agent does not work, if it does not start, or has a fault in most of a domain's trials."""
    status: RunStatus


@dataclass(frozen=True)
class Scorer:
    manifest: Manifest
    data: Data
    prepared: Prepared
    out: Path
    sandbox: SandboxSettings

    async def score(self, name: str, side: Side) -> Scored:
        """Raises Blocked if there is no score, and the agent is not to blame."""
        write_tree(side.files, folder := Path(tempfile.mkdtemp(dir=self.out.parent)))
        spec, store = self._spec(side, folder), Bucket(self.out)
        run = EvolutionRun(metadata=Metadata(name=name), spec=spec, status=RunStatus(prepared=self.prepared))
        manifest = replace(self.manifest, run=run, evaluations=[])
        ended = await score_seed(manifest, self.out, self.sandbox, lambda ready: self._evaluations(name, side, ready))
        status, tries = ended.run.status, dict[str, Tries]()
        if not self._needs_meta(side) and "meta" in (await read_balance(store, status.spend)).by_role:
            raise BadInput("spec.domains: a grader asks the meta model, which `check` leaves out; name it in `judges`")
        for each in ended.evaluations:
            if each.status.phase != "Succeeded":
                return Scored({}, each.status.message, status)
            positions = range(self.prepared.domain(each.spec.domain).sizes["validation"])
            series = each.series(ended.lineage(0)[-1], "validation")
            tries[each.spec.domain] = [await require_graded(store, one, positions) for one in series]
        return Scored(tries, next(filter(None, map(_failure_in, tries.values())), None), status)

    def _needs_meta(self, side: Side) -> bool:
        return "meta" in {*side.answering.values(), *(side.agent.models or ()), *self.data.grading_roles}

    def _spec(self, side: Side, folder: Path) -> RunSpec:
        """Only what a trial needs. The agent is the seed, so that the prepare Job gets its packages and mounts."""
        now = self.data.spec
        agent, search = AgentSpec(source=Source(path=str(folder)), editor_paths=[]), Search()
        if side.is_text and not any(domain.grader for domain in now.domains):
            search = Search(meta_agent=MetaAgentSpec(method="Reflection"))  # any other search would need a sandbox
        else:  # no editor runs, and one that is a command keeps the built-in one out of the agent's files
            agent = agent.but(meta_command=["true"], **{name: getattr(side.agent, name) for name in IN_TRIALS})
        return RunSpec(
            generations=0,
            max_jobs=now.max_jobs,
            budget=now.budget.but(verdict_share=0),
            models=side.models | ({} if self._needs_meta(side) else {"meta": Model(name=OFFLINE)}),
            agent=agent,
            search=search,
            domains=[domain.but(model=side.answering.get(domain.name, "task")) for domain in now.domains],
            sandbox=now.sandbox,
        )

    def _evaluations(self, name: str, side: Side, prepared: Prepared) -> list[Evaluation]:
        if prepared.seed_commit == self.prepared.seed_commit:
            raise Blocked(Reason.SOURCE_UNREADABLE, "; ".join(prepared.notices))
        # As a control, an agent that does not start ends its Evaluation. As the seed, it would stall the run.
        control = ControlRun(name=name, type="Agent", commit=prepared.seed_commit)
        usual = {"run": name, "generation": 0, "splits": ["validation"], "repeats": self.data.spec.verdict.repeats}
        specs = (EvaluationSpec(**usual, domain=d, model=role, control=control) for d, role in side.answering.items())
        return [Evaluation(metadata=Metadata(name=short_name(name, spec.hashed())), spec=spec) for spec in specs]


def _failure_in(tries: Tries) -> str | None:
    trials = [trial for repeat in tries for trial in repeat]
    faults = [trial.fault for trial in trials if trial.fault]
    if len(faults) <= len(trials) / 2:
        return None
    return f"it fails in {len(faults):,} of {len(trials):,} trials: {(common_fault(trials) or faults[0]).message}"
