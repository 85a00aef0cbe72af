"""From the edited files to a child: what may not change is undone, and the rest is committed and checked."""

from hyperagents.agents import imports
from hyperagents.agents.command_line import named_files, scripts
from hyperagents.agents.editor_files import editor_version, task_files_digest, why_trials_need_editor
from hyperagents.agents.paths import allowed_part, in_words, restored
from hyperagents.agents.prompt import PROMPT, TASK_AGENT, Prompt, is_text
from hyperagents.agents.roles import import_failure, require_programs, start_failure
from hyperagents.api.base import BadInput
from hyperagents.archive.tree import Tree
from hyperagents.inputs.text_agents import check_placeholders, why_not_text
from hyperagents.records.orders import EditResult
from hyperagents.records.trial_faults import call_fault, limit_reached
from hyperagents.worker.edit.context import Edit
from hyperagents.worker.edit.drafts.session import Candidate
from hyperagents.worker.edit.images import with_example_images
from hyperagents.worker.edit.placeholder_changes import placeholder_mistakes


async def child_of(edit: Edit, edited: Tree) -> EditResult:
    """Raises BadTree."""
    spec, work, history = edit.order.spec, edit.work, edit.history
    child, outside, protected = allowed_part(edited, edit.start, spec.agent)
    child = await with_example_images(edit, child)
    dropped = in_words(outside) or None
    for why, paths in (("outside editablePaths", outside), ("to protectedPaths", protected)):
        if paths:
            edit.notes.append(("dropped", f"Changes {why} were dropped: {in_words(paths)}"))
    if child in (edit.start, edit.parent):
        what = "no editable file" if outside else "only protected files" if protected else "no file"
        who = "the added edit" if work.given else "the meta agent"
        return (await no_change(edit, f"{who} changed {what}")).but(dropped=dropped)
    # A child outside the search must not get the commit of an agent that has the same files, made in the same second.
    commit = history.commit(
        child, edit.start_commit, f"Generation {work.outside_id or work.index}: a child of {work.parent}"
    )
    module = spec.search.meta_agent.module
    changed = imports.has_changed(module, spec.command_for(module), edit.start, child)
    editor_paths = edit.prepared.editor_paths
    version = editor_version(child, editor_paths)
    changed |= version != editor_version(edit.start, editor_paths)
    result = EditResult(commit=commit, tree=history.tree_id(commit), changed_meta_agent=changed, dropped=dropped)
    result = result.but(editor=version, task_files=task_files_digest(child, editor_paths))
    if failure := await _why_files_are_wrong(edit, child) or await _why_code_is_broken(edit, child):
        return result.but(outcome="Broken", message=failure)
    return result


async def candidate_of(edit: Edit, edited: Tree) -> Candidate:
    """A draft follows the same rules as a child. Raises BadTree."""
    files, outside, protected = allowed_part(edited, edit.start, edit.order.spec.agent)
    files = await with_example_images(edit, files)
    dropped, broken = in_words([*outside, *protected]) or None, await _why_files_are_wrong(edit, files)
    # With the parent's editor, so that its patch shows only what was tried.
    return Candidate(restored(files, edit.parent, edit.prepared.editor_paths or ()), dropped, broken)


async def no_change(edit: Edit, message: str) -> EditResult:
    statement = edit.session.statement
    limit = limit_reached(statement.calls)
    if limit and statement.has_wasted_calls:
        return EditResult(
            outcome="Unscored", message=f"an attempt that was interrupted used up its limits, so {message}"
        )
    if not (fault := limit or call_fault(statement.calls)):
        return EditResult(outcome="NoChange", message=message)
    if not edit.work.outside_id:
        await edit.relay.gateway.say(
            f"edit/{fault.cause}", f"the edit for agent {edit.work.index} came to nothing: {fault.message}"
        )
    return EditResult(outcome="NoChange", message=f"{message}: {fault.message}")


async def _why_text_is_broken(edit: Edit, child: Tree) -> str | None:
    """A person may add or remove a placeholder. An editor may not."""
    spec = edit.order.spec
    if why := why_not_text(child, spec):
        return f"the run's agents are text agents, and the child is none: {why}"
    inputs = await edit.input_names() or ()
    if edit.work.given:
        try:
            check_placeholders(child, [inputs], "the added edit")
        except BadInput as error:
            return str(error)
    elif spec.has_editor_code:  # the worker's own editors check this themselves
        return "; ".join(placeholder_mistakes(PROMPT, Prompt.of(edit.parent).text, Prompt.of(child).text, inputs))
    return None


async def _why_files_are_wrong(edit: Edit, child: Tree) -> str | None:
    """What shows without running them."""
    spec = edit.order.spec
    if edit.prepared.is_text and (failure := await _why_text_is_broken(edit, child)):
        return failure
    if is_text(child) and not (edit.prepared.is_text or spec.agent.command):
        return f"the child does not import: it has lost {TASK_AGENT}"
    for argv in filter(None, (spec.agent.command, spec.agent.meta_command)):
        if lost := set(scripts(argv, edit.start)) - set(named_files(argv, child)):
            return f"the child has lost {min(lost)!r}, which its command runs"
    return why_trials_need_editor(child, spec, edit.prepared.editor_paths)


async def _why_code_is_broken(edit: Edit, child: Tree) -> str | None:
    """In fresh sandboxes, so that nothing but the committed files can make it work."""
    spec, modules = edit.order.spec, edit.modules_that_run_here
    if failure := await import_failure(spec, child, modules, edit.environments):
        return f"the child does not import: {failure}"
    if failure := await start_failure(spec, child, modules, edit.environments):
        await require_programs(spec, edit.seed, modules, edit.environments)
        return f"with the child's files, {failure}"
    return None
