"""The edit Job: an editor changes a copy of the parent, and the worker commits what comes out."""

from pathlib import Path

from hyperagents.agents.relay import Relay, Session
from hyperagents.api.progress import shorten
from hyperagents.api.spend import Spend
from hyperagents.archive import layout, transcripts
from hyperagents.archive.history import History, load_tree
from hyperagents.archive.tree import BadTree, Tree
from hyperagents.gateway.protocol import AccountRequest, Payer
from hyperagents.records.call import total_spend
from hyperagents.records.fault import Fault
from hyperagents.records.orders import EditOrder, EditResult, JobResult, Order
from hyperagents.sandbox.host.client import SandboxDied, SandboxError
from hyperagents.sandbox.host.environment import Environments
from hyperagents.worker.edit.child import child_of, no_change
from hyperagents.worker.edit.context import Edit, Rejected
from hyperagents.worker.edit.drafts.session import Drafts
from hyperagents.worker.edit.in_sandbox import edited_in_sandbox
from hyperagents.worker.edit.in_worker import edited_in_worker, is_done_in_worker
from hyperagents.worker.edit.memo import changed_files, memo_of
from hyperagents.worker.edit.revision import why_no_gain

SUMMARY_CHARACTERS = 240


async def edit(order: Order, work: EditOrder, environments: Environments, relay: Relay, scratch: Path) -> JobResult:
    assert order.prepared
    gateway, spec = relay.gateway, order.spec.search.meta_agent
    by_seed = len(work.editor or work.lineage) == 1 or (spec.is_frozen and not work.editor)
    # Every attempt at an edit has the same account, so its limits carry over and its replies are not paid for again.
    payer = Payer.for_edit(order.spec, work.id)
    terms = AccountRequest(
        account=payer.account,
        kind="edit",
        role="meta",
        limits=payer.limits,
        after_search=bool(work.outside_id),
        by_seed=by_seed,
        tools_are_needed=by_seed or order.prepared.has_built_in_editor(order.spec),
        resumes=True,
        payer=payer if order.spec.search.draft_trials else None,
    )
    session = Session(terms, spec.timeout_seconds)
    drafts = Drafts(order, work, relay, session, scratch)
    await drafts.load()
    with History(scratch / "history") as history:
        await history.load(gateway, list(dict.fromkeys([*work.lineage, *(work.editor or ())])))
        making = Edit(order, work, history, environments, relay, session, drafts)
        result = await _make_child(making)
        await drafts.settle_on(history.tree(result.commit) if result.commit and drafts.tried else None)
        if not result.outcome and is_done_in_worker(making) and (why := why_no_gain(drafts.tried)):
            result = result.but(outcome="NoGain", message=why)
        if result.commit:
            await history.save(gateway, result.commit, work.lineage[-1])
        files = changed_files(making, result.commit)
    making.notes.extend((transcripts.NOTES, text) for text in making.notes_for_editors)
    if result.outcome:
        making.notes.append((result.outcome, result.message))
    calls = session.statement.calls
    transcript = transcripts.draw(calls, session.printed, making.notes)
    await gateway.put(layout.edit_transcript(gateway.job), transcript.encode())
    memo = memo_of(making, transcripts.last_words(transcript), files)
    summary = shorten(memo.summary, SUMMARY_CHARACTERS) or None
    result = result.but(message=shorten(result.message), summary=summary, memo=memo)
    return JobResult(edit=result, spend=total_spend(calls) + (session.statement.on_drafts or Spend()))


async def _make_child(making: Edit) -> EditResult:
    try:
        edited = await _edited(making)
        if isinstance(edited, Fault):
            return EditResult(outcome="Broken", message=f"the meta agent failed: {edited.message}")
        return await child_of(making, edited)
    except Rejected as rejection:
        return await no_change(making, str(rejection))
    except (SandboxDied, SandboxError) as error:
        return EditResult(outcome="Broken", message=f"the edit brought the sandbox down: {error}")
    except BadTree as error:
        return EditResult(outcome="Broken", message=f"the edited files are refused: {error}")


async def _edited(making: Edit) -> Tree | Fault:
    if not (given := making.work.given):
        return await (edited_in_worker if is_done_in_worker(making) else edited_in_sandbox)(making)
    making.notes.append(("added", "A person made this edit."))
    # An added folder lacks the files that the run added to the seed.
    ours = {path: making.parent[path] for path in making.prepared.added if path in making.parent}
    return ours | await load_tree(making.relay.gateway, [given])
