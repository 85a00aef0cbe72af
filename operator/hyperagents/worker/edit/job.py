"""The edit Job: a meta agent changes a copy of the parent, and the worker commits what comes out."""

from dataclasses import dataclass
from pathlib import Path

from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.api.records import EditOrder, EditResult, Order
from hyperagents.archive import layout
from hyperagents.archive.history import History
from hyperagents.archive.store import Store
from hyperagents.archive.tree import BadTree, Tree
from hyperagents.domain import AgentFailure
from hyperagents.sandbox.client import Sandbox, SandboxDied, SandboxError
from hyperagents.sandbox.host import SandboxHost
from hyperagents.worker import agent
from hyperagents.worker.edit.briefing import briefing
from hyperagents.worker.edit.diagnosis import problem_statement
from hyperagents.worker.prepare import seed
from hyperagents.worker.relay import Grant, Relay
from hyperagents.worker.transcript import Transcript


async def edit(
    job: str, order: Order, work: EditOrder, store: Store, host: SandboxHost, relay: Relay, scratch: Path
) -> EditResult:
    transcript = Transcript()
    with History(scratch / "history") as history:
        await history.load(store, work.lineage)
        result = await _Edit(order, work, store, history, host, relay, transcript).make_child()
        if result.commit:
            await history.save(store, result.commit, work.lineage[-1])
    if result.outcome:
        transcript.note(result.outcome, result.message)
    await store.put(layout.edit_transcript(job), transcript.encode())
    return result.but(message=shorten(result.message))


@dataclass(frozen=True)
class _Edit:
    order: Order
    work: EditOrder
    store: Store
    history: History
    host: SandboxHost
    relay: Relay
    transcript: Transcript

    async def make_child(self) -> EditResult:
        spec, work, history = self.order.spec, self.work, self.history
        parent, sandbox = history.tree(work.lineage[-1]), await self.host.fresh()
        folder = editor = agent.agent_folder(sandbox)
        await sandbox.put(folder, parent)
        await sandbox.put(f"{folder}/.git", history.git_folder(work.lineage[-1]))
        if spec.search.meta_agent.is_frozen:
            await sandbox.put(editor := f"{sandbox.root}/frozen", history.tree(work.lineage[0]))
        if not spec.search.meta_agent.diagnoses:
            await sandbox.put(f"{sandbox.root}/results", await briefing(self.store, self.order, work))
        try:
            await self._run(sandbox, editor, parent)
            await sandbox.kill_processes()
            edited = await sandbox.get(folder)
            child = seed.restored(edited, parent, spec.agent.protected_paths)
            if child == parent:
                what = "no file" if edited == parent else "only protected files"
                return EditResult(outcome="NoChange", message=f"the meta agent changed {what}")
            commit = history.commit(child, work.lineage[-1], f"Generation {work.index}: a child of {work.parent}")
        except AgentFailure as error:
            return EditResult(outcome="Broken", message=f"the meta agent failed: {error}")
        except (SandboxDied, SandboxError) as error:
            return EditResult(outcome="Broken", message=f"the edit brought the sandbox down: {error}")
        except BadTree as error:
            return EditResult(outcome="Broken", message=f"the edited files are refused: {error}")

        maker = f"{spec.search.modules[0]}.py"
        result = EditResult(
            commit=commit, tree=history.tree_id(commit), changed_meta_agent=child.get(maker) != parent.get(maker)
        )
        # In a fresh sandbox, so that nothing but the committed files can make it import.
        if failure := await agent.import_failure(await self.host.fresh(), child, spec.search.modules):
            return result.but(outcome="Broken", message=f"the child does not import: {failure}")
        return result

    async def _run(self, sandbox: Sandbox, editor: str, parent: Tree) -> None:
        """Returns normally also at a limit, since the edits made by then become the child."""
        search, spec = self.order.spec.search, self.order.spec.search.meta_agent
        try:
            async with (
                self.relay.grant("meta", spec.limits_in_force, spec.timeout_seconds, self.transcript) as grant,
                agent.running(sandbox, search.modules[0], grant, editor) as meta_agent,
            ):
                await meta_agent.call(await self._arguments(sandbox, parent, grant))
        except TimeoutError:
            self.transcript.note("stopped", f"The edit reached its limit of {spec.timeout_seconds} s.")
        except AgentFailure:
            if not grant.refused_at:
                raise
        if grant.refused_at:
            self.transcript.note("stopped", f"The edit reached {grant.refused_at}.")

    async def _arguments(self, sandbox: Sandbox, parent: Tree, grant: Grant) -> Json:
        repository = {"repo_path": agent.agent_folder(sandbox)}
        if not self.order.spec.search.meta_agent.diagnoses:
            return repository | {"eval_path": f"{sandbox.root}/results", "iterations_left": self.work.iterations_left}
        with grant.clock.paused():
            problem = await problem_statement(self.order, self.work, parent, self.store, self.relay, grant)
        return repository | {"problem_statement": problem}
