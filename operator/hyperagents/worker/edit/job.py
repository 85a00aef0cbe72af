"""The edit Job: a meta agent changes a copy of the parent, and the worker commits what comes out."""

from dataclasses import dataclass, field
from pathlib import Path

from hyperagents.agents.agent import Agent
from hyperagents.agents.command_agent import INSTRUCTIONS
from hyperagents.agents.command_line import named_files, scripts
from hyperagents.agents.paths import allowed_part, in_words
from hyperagents.agents.relay import Relay, Session
from hyperagents.agents.roles import RESULTS_FOLDER, agent_of, import_failure, require_programs, start_failure
from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.archive import layout, transcripts
from hyperagents.archive.history import History, load_tree
from hyperagents.archive.tree import BadTree, Tree
from hyperagents.domain import AgentFailure
from hyperagents.gateway.protocol import AccountRequest
from hyperagents.records.call import total_spend
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.orders import EditOrder, EditResult, JobResult, Order
from hyperagents.records.trial_faults import Ending, call_fault, disturbed_runs, fault_of, limit_reached, must_run_again
from hyperagents.sandbox.host.client import SandboxDied, SandboxError
from hyperagents.sandbox.host.environment import Environment, Environments
from hyperagents.search.policies import required_modules
from hyperagents.worker.edit import imports
from hyperagents.worker.edit.briefing import briefing, instructions
from hyperagents.worker.edit.diagnosis import problem_statement

REPOSITORY = "agent"
SUMMARY_CHARACTERS = 240


async def edit(order: Order, work: EditOrder, environments: Environments, relay: Relay, scratch: Path) -> JobResult:
    assert order.prepared
    gateway, spec = relay.gateway, order.spec.search.meta_agent
    by_seed = work.parent == 0 or spec.is_frozen
    # Every attempt at an edit has the same account, so its limits carry over and its replies are not paid for again.
    terms = AccountRequest(
        account=f"edit-{work.index}",
        kind="edit",
        role="meta",
        limits=spec.limits_in_force,
        by_seed=by_seed,
        tools_are_needed=by_seed or order.prepared.has_built_in_editor(order.spec),
        resumes=True,
    )
    session = Session(terms, spec.timeout_seconds)
    with History(scratch / "history") as history:
        await history.load(gateway, work.lineage)
        making = _Edit(order, work, history, environments, relay, session)
        result = await making.make_child()
        if result.commit:
            await history.save(gateway, result.commit, work.lineage[-1])
    if result.outcome:
        making.notes.append((result.outcome, result.message))
    calls = session.statement.calls
    transcript = transcripts.draw(calls, session.printed, making.notes)
    await gateway.put(layout.edit_transcript(gateway.job), transcript.encode())
    summary = shorten(" ".join(transcripts.last_words(transcript).split()), SUMMARY_CHARACTERS) or None
    return JobResult(edit=result.but(message=shorten(result.message), summary=summary), spend=total_spend(calls))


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
        parent, module = history.tree(work.lineage[-1]), spec.search.meta_agent.module
        try:
            edited = await (self._given(parent, work.given) if work.given else self._edited(parent))
            if isinstance(edited, Fault):
                return EditResult(outcome="Broken", message=f"the meta agent failed: {edited.message}")
            child, outside, protected = allowed_part(edited, parent, spec.agent)
            dropped = in_words(outside) or None
            for why, paths in (("outside editablePaths", outside), ("to protectedPaths", protected)):
                if paths:
                    self.notes.append(("dropped", f"Changes {why} were dropped: {in_words(paths)}"))
            if child == parent:
                what = "no editable file" if outside else "only protected files" if protected else "no file"
                return (await self._no_change(what)).but(dropped=dropped)
            commit = history.commit(child, work.lineage[-1], f"Generation {work.index}: a child of {work.parent}")
        except (SandboxDied, SandboxError) as error:
            return EditResult(outcome="Broken", message=f"the edit brought the sandbox down: {error}")
        except BadTree as error:
            return EditResult(outcome="Broken", message=f"the edited files are refused: {error}")

        changed = imports.has_changed(module, spec.command_for(module), parent, child)
        result = EditResult(commit=commit, tree=history.tree_id(commit), changed_meta_agent=changed, dropped=dropped)
        if failure := await self._why_broken(child, parent):
            return result.but(outcome="Broken", message=failure)
        return result

    async def _edited(self, parent: Tree) -> Tree | Fault:
        spec, maker = self.order.spec, self.order.spec.search.meta_agent
        editor = agent_of(spec, parent, maker.module, REPOSITORY)
        if maker.is_frozen:
            editor = agent_of(spec, self.history.tree(self.work.lineage[0]), maker.module, "frozen")
        await self._require_fit_sandbox(editor.tree)
        environment = await self._furnished(parent, editor)
        if fault := await self._run(environment, parent, editor):
            return fault
        await environment.kill_processes()
        return await environment.get(_repository(environment))

    async def _given(self, parent: Tree, commit: str) -> Tree:
        """A person's own folder lacks what the run gave the seed."""
        assert self.order.prepared
        self.notes.append(("added", "A person made this edit."))
        ours = {path: parent[path] for path in self.order.prepared.added if path in parent}
        return ours | await load_tree(self.relay.gateway, [commit])

    async def _why_broken(self, child: Tree, parent: Tree) -> str | None:
        """In fresh sandboxes, so that nothing but the committed files can make it work."""
        spec, modules = self.order.spec, self._modules_that_run_here()
        for argv in filter(None, (spec.agent.command, spec.agent.meta_command)):
            if lost := set(scripts(argv, parent)) - set(named_files(argv, child)):
                return f"the child has lost {min(lost)!r}, which its command runs"
        if failure := await import_failure(spec, child, modules, self.environments):
            return f"the child does not import: {failure}"
        if failure := await start_failure(spec, child, modules, self.environments):
            await require_programs(spec, self.history.tree(self.work.lineage[0]), modules, self.environments)
            return f"with the child's files, {failure}"
        return None

    @property
    def _trials_run_here(self) -> bool:
        assert self.order.prepared
        return not all(map(self.order.has_own_image, self.order.prepared.searched))

    def _modules_that_run_here(self) -> list[str]:
        modules = required_modules(self.order.spec)
        return modules.all if self._trials_run_here else modules.elsewhere

    async def _require_fit_sandbox(self, editor: Tree) -> None:
        spec, modules = self.order.spec, [self.order.spec.search.meta_agent.module]
        if spec.agent.meta_command:
            await require_programs(spec, self.history.tree(self.work.lineage[0]), modules, self.environments)
        if self.work.parent or self._trials_run_here:  # then scoring the seed has shown that it imports
            return
        if failure := await import_failure(spec, editor, modules, self.environments):
            fix = "set spec.sandbox.image to an image that has what it needs"
            raise Blocked(
                Reason.SANDBOX_UNFIT, f"the seed's meta agent does not import where edits run; {fix}: {failure}"
            )

    async def _furnished(self, parent: Tree, editor: Agent) -> Environment:
        environment = await self.environments.fresh()
        environment.kill_only_largest()
        await editor.install(environment)
        if self.order.spec.search.meta_agent.is_frozen:
            await environment.put(_repository(environment), parent)
        await environment.put(f"{_repository(environment)}/.git", self.history.git_folder(self.work.lineage[-1]))
        if not self.order.spec.search.meta_agent.diagnoses:
            results = await briefing(self.relay.gateway, self.order, self.work, parent)
            await environment.put(_results(environment), results)
        return environment

    async def _run(self, environment: Environment, parent: Tree, editor: Agent) -> Fault | None:
        """A limit is no fault here, since the edits made by then become the child."""
        session, failure = self.session, None
        try:
            async with self.relay.holding(session), editor.running(environment, session) as meta_agent:
                await meta_agent.call(await self._arguments(environment, parent), _repository(environment))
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
        statement, message = (
            self.session.statement,
            f"{'the added edit' if self.work.given else 'the meta agent'} changed {what}",
        )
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

    async def _arguments(self, environment: Environment, parent: Tree) -> Json:
        order, work, repository = self.order, self.work, _repository(environment)
        if order.spec.search.meta_agent.diagnoses:
            problem = await problem_statement(order, work, parent, self.relay, self.session)
            if order.spec.agent.meta_command:
                return {INSTRUCTIONS: f"Solve the problem below by editing the files in {repository}.\n\n{problem}"}
            return {"repo_path": repository, "problem_statement": problem}
        if order.spec.agent.meta_command:
            return {INSTRUCTIONS: instructions(order, work, repository, _results(environment))}
        return {"repo_path": repository, "eval_path": _results(environment), "iterations_left": work.iterations_left}


def _repository(environment: Environment) -> str:
    return f"{environment.root}/{REPOSITORY}"


def _results(environment: Environment) -> str:
    return f"{environment.root}/{RESULTS_FOLDER}"
