"""The edit Job: a meta agent changes a copy of the parent, and the worker commits what comes out."""

from dataclasses import dataclass, field
from pathlib import Path

from hyperagents.api.base import Json
from hyperagents.api.call import total_spend
from hyperagents.api.fault import Cause, Fault
from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.records import EditOrder, EditResult, JobResult, Order
from hyperagents.archive import layout, transcripts
from hyperagents.archive.history import History
from hyperagents.archive.tree import BadTree
from hyperagents.domain import AgentFailure
from hyperagents.faults.trials import Ending, call_fault, disturbed_runs, fault_of, limit_reached, must_run_again
from hyperagents.gateway.protocol import Permit
from hyperagents.sandbox.client import SandboxDied, SandboxError
from hyperagents.sandbox.environment import Environment, Environments
from hyperagents.search.policies import required_modules
from hyperagents.worker.agent import running
from hyperagents.worker.edit import imports
from hyperagents.worker.edit.briefing import briefing
from hyperagents.worker.edit.diagnosis import problem_statement
from hyperagents.worker.prepare import seed
from hyperagents.worker.python_agent import PythonAgent
from hyperagents.worker.relay import Relay, Session


async def edit(order: Order, work: EditOrder, environments: Environments, relay: Relay, scratch: Path) -> JobResult:
    assert order.prepared
    gateway, spec = relay.gateway, order.spec.search.meta_agent
    by_seed = work.parent == 0 or spec.is_frozen
    # Every attempt at an edit has the same account, so its limits carry over and its replies are not paid for again.
    permit = Permit(
        account=f"edit-{work.index}",
        kind="edit",
        role="meta",
        limits=spec.limits_in_force,
        by_seed=by_seed,
        tools_are_needed=by_seed or order.prepared.has_built_in_editor(order.spec),
        resumes=True,
    )
    session = Session(permit, spec.timeout_seconds)
    with History(scratch / "history") as history:
        await history.load(gateway, work.lineage)
        making = _Edit(order, work, history, environments, relay, session)
        result = await making.make_child()
        if result.commit:
            await history.save(gateway, result.commit, work.lineage[-1])
    if result.outcome:
        making.notes.append((result.outcome, result.message))
    calls = session.statement.calls
    await gateway.put(
        layout.edit_transcript(gateway.job), transcripts.draw(calls, session.printed, making.notes).encode()
    )
    return JobResult(edit=result.but(message=shorten(result.message)), spend=total_spend(calls))


@dataclass(frozen=True)
class _Edit:
    order: Order
    work: EditOrder
    history: History
    environments: Environments
    relay: Relay
    session: Session
    notes: list[transcripts.Section] = field(default_factory=list)

    async def make_child(self) -> EditResult:
        spec, work, history = self.order.spec, self.work, self.history
        parent = PythonAgent(history.tree(work.lineage[-1]), spec.search.meta_agent.module)
        editor = parent
        if spec.search.meta_agent.is_frozen:
            editor = PythonAgent(history.tree(work.lineage[0]), parent.module, folder_name="frozen")
        await self._require_seed_imports(editor)
        environment = await self._furnished(parent, editor)
        try:
            if fault := await self._run(environment, parent, editor):
                return EditResult(outcome="Broken", message=f"the meta agent failed: {fault.message}")
            await environment.kill_processes()
            edited = await environment.get(parent.folder(environment))
            child = seed.restored(edited, parent.tree, spec.agent.protected_paths)
            if child == parent.tree:
                return await self._no_change("no file" if edited == child else "only protected files")
            commit = history.commit(child, work.lineage[-1], f"Generation {work.index}: a child of {work.parent}")
        except (SandboxDied, SandboxError) as error:
            return EditResult(outcome="Broken", message=f"the edit brought the sandbox down: {error}")
        except BadTree as error:
            return EditResult(outcome="Broken", message=f"the edited files are refused: {error}")

        changed = imports.has_changed(parent.module, parent.tree, child)
        result = EditResult(commit=commit, tree=history.tree_id(commit), changed_meta_agent=changed)
        # In a fresh sandbox, so that nothing but the committed files can make it import.
        checked = PythonAgent(child, parent.module, self._modules_that_run_here())
        if failure := await checked.why_broken(await self.environments.fresh()):
            return result.but(outcome="Broken", message=f"the child does not import: {failure}")
        return result

    @property
    def _trials_run_here(self) -> bool:
        assert self.order.prepared
        return not all(map(self.order.has_own_image, self.order.prepared.searched))

    def _modules_that_run_here(self) -> list[str]:
        modules = required_modules(self.order.spec)
        return modules.all if self._trials_run_here else modules.elsewhere

    async def _require_seed_imports(self, editor: PythonAgent) -> None:
        """Scoring the seed has shown that already, unless it was in other images."""
        if self.work.parent or self._trials_run_here:
            return
        if failure := await editor.why_broken(await self.environments.fresh()):
            fix = "set spec.sandbox.image to an image that has what it needs"
            raise Blocked(
                Reason.SANDBOX_UNFIT, f"the seed's meta agent does not import where edits run; {fix}: {failure}"
            )

    async def _furnished(self, parent: PythonAgent, editor: PythonAgent) -> Environment:
        environment = await self.environments.fresh()
        await parent.install(environment)
        await environment.put(f"{parent.folder(environment)}/.git", self.history.git_folder(self.work.lineage[-1]))
        if editor is not parent:
            await editor.install(environment)
        if not self.order.spec.search.meta_agent.diagnoses:
            await environment.put(
                f"{environment.root}/results", await briefing(self.relay.gateway, self.order, self.work)
            )
        return environment

    async def _run(self, environment: Environment, parent: PythonAgent, editor: PythonAgent) -> Fault | None:
        """A limit is no fault here, since the edits made by then become the child."""
        session, failure = self.session, None
        try:
            async with self.relay.holding(session), running(editor, environment, session) as meta_agent:
                await meta_agent.call(await self._arguments(environment, parent))
        except TimeoutError:
            self.notes.append(("stopped", f"The edit reached its limit of {session.seconds} s."))
        except AgentFailure as error:
            failure = Fault.of(Cause.CRASHED, str(error))
        calls = session.statement.calls
        if limit := limit_reached(calls):
            self.notes.append(("stopped", f"The edit was stopped: {limit.message}."))
            return None
        ending = Ending(failure, calls, session.waited, session.statement.gave_up)
        if must_run_again(ending, disturbed_runs(calls)):
            raise Blocked(Reason.DISRUPTED, "the meta agent gave up during an outage, so the edit is tried again")
        return fault_of(ending)

    async def _no_change(self, what: str) -> EditResult:
        statement, message = self.session.statement, f"the meta agent changed {what}"
        limit = limit_reached(statement.calls)
        if limit and statement.has_wasted_calls:
            return EditResult(
                outcome="Unscored", message=f"an attempt that was interrupted used up its limits, so {message}"
            )
        if not (fault := limit or call_fault(statement.calls)):
            return EditResult(outcome="NoChange", message=message)
        await self.relay.gateway.say(
            f"edit/{fault.cause}", f"the edit for agent {self.work.index} came to nothing: {fault.message}"
        )
        return EditResult(outcome="NoChange", message=f"{message}: {fault.message}")

    async def _arguments(self, environment: Environment, parent: PythonAgent) -> Json:
        repository = {"repo_path": parent.folder(environment)}
        if not self.order.spec.search.meta_agent.diagnoses:
            return repository | {
                "eval_path": f"{environment.root}/results",
                "iterations_left": self.work.iterations_left,
            }
        problem = await problem_statement(self.order, self.work, parent.tree, self.relay, self.session)
        return repository | {"problem_statement": problem}
