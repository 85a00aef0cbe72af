"""An edit by the product's own `Reflection` or `Examples`. They rewrite text in memory, so they need no sandbox."""

from hyperagents.agents.paths import editable_text, matches
from hyperagents.agents.prompt import EDITOR_PROMPT, ENCODING
from hyperagents.archive.tree import File, Tree
from hyperagents.inputs.text_agents import editable_files
from hyperagents.records.fault import Fault
from hyperagents.worker.edit import instruction
from hyperagents.worker.edit.context import Edit
from hyperagents.worker.edit.examples import add_examples
from hyperagents.worker.edit.reflection import reflect
from hyperagents.worker.edit.revision import with_texts


def is_done_in_worker(edit: Edit) -> bool:
    """An agent with code may bring its own module for the method, and that runs in the sandbox."""
    spec = edit.order.spec
    has_own_module = not edit.prepared.is_text and f"{spec.search.meta_agent.module}.py" in edit.editors_files
    return not spec.has_editor_code and not has_own_module


async def edited_in_worker(edit: Edit) -> Tree | Fault:
    spec, child = edit.order.spec, dict(edit.start)
    names = editable_files(child, spec) if edit.prepared.is_text else editable_text(child, spec.agent)
    of_agent = [name for name in names if not matches(name, edit.prepared.editor_paths or ())]
    own = {EDITOR_PROMPT: instruction.text_of(edit)} if instruction.may_rewrite(edit) else {}
    texts = {name: child.get(name, File(b"")).content.decode(ENCODING) for name in of_agent} | own
    method = reflect if spec.search.meta_agent.method == "Reflection" else add_examples

    async def run_editor() -> None:
        child.update(with_texts(child, await method(edit, texts)))

    return (await edit.run(run_editor) if texts else None) or child
