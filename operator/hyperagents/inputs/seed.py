"""The agent that a run starts from."""

import ast
import asyncio
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hyperagents.agents.built_in import shipped
from hyperagents.agents.command_line import named_files
from hyperagents.agents.editor_files import without_editor
from hyperagents.agents.paths import check_patterns, editable_text, in_words, restored
from hyperagents.agents.prompt import EDITOR_PROMPT, EXAMPLES, PROMPT, TASK_AGENT
from hyperagents.api.agent import AgentSpec
from hyperagents.api.base import BadInput
from hyperagents.api.run import PreparedDomain, PreparedMount
from hyperagents.api.spec import RunSpec
from hyperagents.archive.history import load_tree
from hyperagents.archive.store import Store
from hyperagents.archive.tree import BadTree, Tree, check_tree, file_at
from hyperagents.inputs import editor_paths, heritage, text_agents
from hyperagents.inputs.agent_folder import from_source
from hyperagents.inputs.editor_paths import EDITORS
from hyperagents.inputs.privacy import ignored
from hyperagents.inputs.privacy.private import Private
from hyperagents.inputs.privacy.selection import Selection
from hyperagents.records.orders import PrepareOrder
from hyperagents.runtime.settings import SourceSettings
from hyperagents.search.policies import required_modules

FIELD = "spec.agent.source"
# For tasks in containers, these take the place of the task agent that makes one model call.
WITH_SHELL = {"shell_agent.py": "task_agent.py", "shell_prompt.md": PROMPT}
# And these do for tasks with tools or a user.
FOR_CONVERSATIONS = {"conversation_agent.py": "task_agent.py", "conversation_prompt.md": PROMPT}
OPTIONAL = (*EDITORS[1:], "select_next_parent.py", "ensemble.py", EDITOR_PROMPT, *WITH_SHELL, *FOR_CONVERSATIONS)
# What `fromRun.reset` takes from the other run's seed. Helpers that both parts may use stay as they evolved.
PARTS = {"TaskAgent": ("task_agent.py", PROMPT), "MetaAgent": EDITORS}


@dataclass(frozen=True)
class Seed:
    tree: Tree
    source: str | None = None
    added: Sequence[str] = ()
    notices: Sequence[str] = ()
    selection: Selection | None = None
    """Of the user's folder, if it came from one."""
    is_text: bool = False
    editor_paths: Sequence[str] = ()
    inherited: heritage.Inherited | None = None

    def all_notices(self) -> list[str]:
        return [*self.notices, *(ignored.notices(self.selection, "the agent") if self.selection else ())]


async def load(
    spec: RunSpec,
    work: PrepareOrder,
    private: Private,
    settings: SourceSettings,
    store: Store,
    scratch: Path,
    domains: Sequence[PreparedDomain],
) -> Seed:
    """`domains` are those that have been read."""
    found = await _read(spec, work, private, settings, store, scratch, _built_in_task_files(domains))
    if not found.is_text:
        _check_conversations(found.tree, spec, domains)
        return found
    where = heritage.FIELD if spec.continues else FIELD if spec.agent.source else "spec.agent.fromRun"
    text_agents.check_domains(domains, where)
    text_agents.check_settings(spec)
    notices = text_agents.check_placeholders(found.tree, text_agents.input_names(private.tasks), where)
    return replace(found, notices=[*found.notices, *notices])


def _built_in_task_files(domains: Sequence[PreparedDomain]) -> Mapping[str, str]:
    if any(each.containers for each in domains):
        return WITH_SHELL
    return FOR_CONVERSATIONS if domains and all(each.is_conversation for each in domains) else {}


def _check_conversations(tree: Tree, spec: RunSpec, domains: Sequence[PreparedDomain]) -> None:
    if spec.agent.command or not (name := next((each.name for each in domains if each.is_conversation), None)):
        return
    if TASK_AGENT in tree and tree[TASK_AGENT].content in (
        shipped()[f].content for f in (TASK_AGENT, "shell_agent.py")
    ):
        raise BadInput(
            f"{FIELD}: {name} has tools or a user, which the built-in task agent for this run cannot use; "
            f"give a folder with a {PROMPT} alone, or with a {TASK_AGENT} that uses $HYPERAGENTS_TOOLS"
        )


async def _read(
    spec: RunSpec,
    work: PrepareOrder,
    private: Private,
    settings: SourceSettings,
    store: Store,
    scratch: Path,
    task_files: Mapping[str, str],
) -> Seed:
    """`task_files` take the place of the built-in task agent's."""
    if spec.continues:
        return _of_successor(await heritage.read_inherited(store), spec)
    if transfer := spec.agent.from_run:
        tree, first = await load_tree(store, work.origin), await load_tree(store, work.origin[:1])
        reset = list(PARTS[transfer.reset]) if transfer.reset else []
        if transfer.reset == "TaskAgent" and text_agents.is_text_agent(tree, spec):
            reset.append(EXAMPLES)
        if transfer.reset == "MetaAgent":
            reset += [*(work.origin_editor_paths or ()), *(spec.agent.editor_paths or ())]
        if command := {"TaskAgent": spec.agent.command, "MetaAgent": spec.agent.meta_command}.get(transfer.reset or ""):
            reset += named_files(command, first)
        tree = restored(tree, first, reset)
        return _of_other_run(tree, work.origin[-1], spec, work.origin_editor_paths, "spec.agent.fromRun")
    if not spec.agent.source:
        tree = built_in() | {path: shipped()[own] for own, path in task_files.items()}
        tree = {path: file for path, file in tree.items() if not spec.command_for(path.removesuffix(".py"))}
        return completed(tree, None, spec)
    found = await asyncio.to_thread(from_source, spec, FIELD, private, settings, scratch)
    return replace(
        completed(found.tree, found.commit or f"sha256:{_digest(found.tree)}", spec), selection=found.selection
    )


def _of_other_run(tree: Tree, commit: str, spec: RunSpec, its_editor_paths: Sequence[str] | None, where: str) -> Seed:
    # The other run's search may have had code of its own, such as a meta agent with tools.
    unused = text_agents.unused_code(tree, spec) if text_agents.is_text_agent(tree, spec) else []
    seed = completed({path: file for path, file in tree.items() if path not in unused}, commit, spec, its_editor_paths)
    notice = f"{where}: this search runs none of the agent's code, so it leaves out {in_words(unused)}"
    return replace(seed, notices=[*seed.notices, notice]) if unused else seed


def _of_successor(inherited: heritage.Inherited, spec: RunSpec) -> Seed:
    earlier, best = inherited.heritage.prepared, inherited.files_of(inherited.best)
    seed = _of_other_run(best, inherited.best.commit, spec, earlier.editor_paths, heritage.FIELD)
    added = sorted(path for path in seed.tree if path in earlier.added or path not in best)
    return replace(seed, added=added, inherited=inherited)


def _digest(tree: Tree) -> str:
    digests = {Path(path): hashlib.sha256(file.content).hexdigest() for path, file in tree.items()}
    return hashlib.sha256("".join(f"{digests[path]} {path}\n" for path in sorted(digests)).encode()).hexdigest()


def built_in() -> Tree:
    return {path: file for path, file in shipped().items() if path not in OPTIONAL}


def completed(
    tree: Tree, source: str | None, spec: RunSpec, inherited_editor_paths: Sequence[str] | None = None
) -> Seed:
    """With the built-in seed's version of each module that the run needs and the agent lacks."""
    is_text, ours = text_agents.is_text_agent(tree, spec), shipped()
    modules = [f"{module}.py" for module in required_modules(spec).all if not spec.command_for(module)]
    done_by_worker = [TASK_AGENT] if is_text else []
    done_by_worker += [] if spec.has_editor_code else [f"{spec.search.meta_agent.module}.py"]
    needed = [name for name in modules if name in tree or name not in done_by_worker]
    added = {name: ours[name] for name in needed if name not in tree}
    if added.keys() & set(PARTS["MetaAgent"]):
        added |= {path: file for path, file in ours.items() if path.startswith("agentkit/") and path not in tree}
    if editor_paths.uses_instruction(tree, spec) and EDITOR_PROMPT not in tree:
        added[EDITOR_PROMPT] = ours[EDITOR_PROMPT]
    try:
        check_tree(tree := tree | added)
    except BadTree as error:
        raise BadInput(f"{FIELD}: with the built-in meta agent added, {error}; rename yours") from None
    for name in needed:
        if not (file := file_at(tree, name)):
            raise BadInput(f"{FIELD}: {name} is a link to no file of the agent's; fix it")
        try:
            ast.parse(file.content, name)
        except (SyntaxError, ValueError, RecursionError) as error:
            raise BadInput(f"{FIELD}: {name} is not valid Python: {error}; fix it") from None
    unchanged = [path for path, file in ours.items() if path in tree and tree[path].content == file.content]
    paths = editor_paths.in_force(tree, unchanged if source else tree, spec, inherited_editor_paths)
    editable = editable_text(without_editor(tree, None if spec.has_editor_code else paths), spec.agent)
    if is_text and not spec.has_editor_code:
        editable = text_agents.editable_files(tree, spec)
    if not spec.search.meta_agent.uses_tools and not editable:
        fix = f"list {PROMPT if is_text else 'its prompts'} in spec.agent.editablePaths, or remove the method"
        raise BadInput(
            f"spec.search.metaAgent.method: the agent has no text file in UTF-8 of up to 100 kB to edit; {fix}"
        )
    _check_program(spec.agent.command, tree, "spec.agent.command")
    _check_program(spec.agent.meta_command, tree, "spec.agent.metaCommand")
    notices = [*check_patterns(spec.agent, tree), *editor_paths.notices(tree, spec, paths)]
    return Seed(tree, source, sorted(added) if spec.agent.source else (), notices, is_text=is_text, editor_paths=paths)


def _check_program(argv: Sequence[str] | None, tree: Tree, where: str) -> None:
    """One among the agent's own files. Only a sandbox can tell of the others."""
    if not argv or (program := argv[0]).startswith(("/", "$(")):
        return
    if len(argv) == 1 and " " in program and not file_at(tree, program):
        raise BadInput(f"{where}: no shell splits {program!r:.80}; make each word an item of the list")
    if "/" not in program:
        return
    if not (file := file_at(tree, program)):
        raise BadInput(f"{where}: the agent has no file {program!r:.200}; a path is relative to the agent's folder")
    if not file.executable:
        raise BadInput(f"{where}: {program!r:.200} has no run bit; `chmod +x` it, or put its interpreter before it")


def settings_digest(spec: AgentSpec, mounts: Sequence[PreparedMount]) -> str | None:
    """Of what the seed is tried with, besides its files and packages."""
    fields = {"command", "meta_command", "env", "models", "services", "editor_paths"}
    asked = spec.model_dump(include=fields, exclude_none=True)
    held = [(mount.name, mount.digest or mount.request) for mount in mounts]
    return (
        hashlib.sha256(json.dumps([asked, held], sort_keys=True).encode()).hexdigest()[:16] if asked or held else None
    )
