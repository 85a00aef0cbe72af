"""The edit Job: the parent's own meta agent changes a copy of the parent, and the worker commits what comes out."""

from pathlib import Path

from hyperagents.api.progress import shorten
from hyperagents.api.records import EditOrder, EditResult, Order
from hyperagents.api.spec import MetaAgentSpec
from hyperagents.archive import layout
from hyperagents.archive.history import History
from hyperagents.archive.store import Store
from hyperagents.archive.tree import BadTree
from hyperagents.domain import AgentFailure
from hyperagents.sandbox.client import Sandbox, SandboxDied, SandboxError
from hyperagents.sandbox.host import SandboxHost
from hyperagents.worker import agent
from hyperagents.worker.briefing import briefing
from hyperagents.worker.relay import Relay
from hyperagents.worker.transcript import Transcript


async def edit(
    job: str, order: Order, work: EditOrder, store: Store, host: SandboxHost, relay: Relay, scratch: Path
) -> EditResult:
    transcript = Transcript()
    with History(scratch / "history") as history:
        await history.load(store, work.lineage)
        result = await _make_child(order, work, store, history, host, relay, transcript)
        if result.commit:
            await history.save(store, result.commit, work.lineage[-1])
    if result.outcome:
        transcript.note(result.outcome, result.message)
    await store.put(layout.edit_transcript(job), transcript.encode())
    return result.but(message=shorten(result.message))


async def _make_child(
    order: Order,
    work: EditOrder,
    store: Store,
    history: History,
    host: SandboxHost,
    relay: Relay,
    transcript: Transcript,
) -> EditResult:
    parent_commit, results = work.lineage[-1], await briefing(store, order, work)
    parent, sandbox = history.tree(parent_commit), await host.fresh()
    folder = agent.agent_folder(sandbox)
    await sandbox.put(folder, parent)
    await sandbox.put(f"{folder}/.git", history.git_folder(parent_commit))
    await sandbox.put(f"{sandbox.root}/results", results)
    try:
        await _run_meta_agent(sandbox, relay, order.spec.search.meta_agent, work, transcript)
        await sandbox.kill_processes()
        child = await sandbox.get(folder)
        if child == parent:
            return EditResult(outcome="NoChange", message="the meta agent changed no file")
        commit = history.commit(child, parent_commit, f"Generation {work.index}: a child of {work.parent}")
    except AgentFailure as error:
        return EditResult(outcome="Broken", message=f"the meta agent failed: {error}")
    except (SandboxDied, SandboxError):
        return EditResult(outcome="Broken", message="the sandbox died in the edit, most likely for lack of memory")
    except BadTree as error:
        return EditResult(outcome="Broken", message=f"the edited files are refused: {error}")

    result = EditResult(commit=commit, changed_meta_agent=child.get("meta_agent.py") != parent.get("meta_agent.py"))
    # In a fresh sandbox, so that nothing but the committed files can make it import.
    if failure := await agent.import_failure(await host.fresh(), child):
        return result.but(outcome="Broken", message=f"the child does not import: {failure}")
    return result


async def _run_meta_agent(
    sandbox: Sandbox, relay: Relay, spec: MetaAgentSpec, work: EditOrder, transcript: Transcript
) -> None:
    """Returns normally also at a limit, since the edits made by then become the child."""
    arguments = {
        "repo_path": agent.agent_folder(sandbox),
        "eval_path": f"{sandbox.root}/results",
        "iterations_left": work.iterations_left,
    }
    try:
        async with (
            relay.grant("meta", spec.limits_in_force, spec.timeout_seconds, transcript) as grant,
            agent.running(sandbox, "meta", grant) as meta_agent,
        ):
            await meta_agent.call(arguments)
    except TimeoutError:
        transcript.note("stopped", f"The edit reached its limit of {spec.timeout_seconds} s.")
    except AgentFailure:
        if not grant.refused_at:
            raise
    if grant.refused_at:
        transcript.note("stopped", f"The edit reached {grant.refused_at}.")
