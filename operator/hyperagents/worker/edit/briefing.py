"""The folder of results that a meta agent gets as `eval_path`. Nothing from validation or test may enter it."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from hyperagents.agents.editor_files import note_for_editor
from hyperagents.agents.paths import editable_text
from hyperagents.agents.variables import mount_variable, service_variable
from hyperagents.api.run import Prepared
from hyperagents.api.search import CHEAP_MODULES
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout, research, tree
from hyperagents.archive.store import Store, read
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.tree import Tree, text_files
from hyperagents.records.orders import AgentSummary, Members, Order
from hyperagents.search.policies import policy_of, required_modules
from hyperagents.worker.edit import conversations
from hyperagents.worker.edit.context import Edit
from hyperagents.worker.edit.drafts.wording import about_drafts
from hyperagents.worker.edit.evidence import evidence
from hyperagents.worker.edit.focus import as_data, constant_inputs, focus, parents_cases, tools_of
from hyperagents.worker.edit.images import as_files, images_of_failures
from hyperagents.worker.edit.judged import notes_on_judges
from hyperagents.worker.edit.memo import NOTES_CHARACTERS, NOTES_FILE, SUMMARY_CHARACTERS, has_memory
from hyperagents.worker.edit.memory import may_show_transcript, recall
from hyperagents.worker.edit.room import size_of

README_FILE = "README.md"
README = """\
# Your situation

You are making agent {index} by editing a copy of agent {parent}. {left} more will be made after it.
When you stop, the files in the repository become the new agent, and it is scored on tasks like the train tasks here.
Agents are ranked on tasks that you cannot see, so remembering answers gains nothing.

{heredity}

## What must stay true
{contract}

## The sandbox
There is no network, and nothing can be installed. Models answer Chat Completions and Responses at `OPENAI_BASE_URL`
with `OPENAI_API_KEY`, and Anthropic Messages at `ANTHROPIC_BASE_URL` with `ANTHROPIC_API_KEY`. The key decides the
model: you have the meta model now, and the task agent will have the task model.
This edit may take {edit.timeout_seconds} s and {edit.limits_in_force.calls} calls; what is changed by then is kept.
{allowances}

## The repository
{files}

## The folder of results
The most useful part of it is below. Read the rest only where that leaves a question open.
- `index.json`: finished agents, with parent, outcome and train scores. Yours descends from `{folder}`.
- `focus.json`: a few of your parent's train trials, whole.
- `gen_<n>/`: full records of some agents. The seed is `gen_initial`.
  - `agent_output/model_patch.diff` and `meta_agent_chat_history.md`: the edit that made it.
  - `<domain>_eval/predictions.csv`: train tasks with label, prediction, score and feedback.
  - `<domain>_eval/agent_evals/`: transcripts of some train tasks, failures first.{screening}{tools}{memory}
"""
SCREENING = "\n  - `<domain>_eval/screening/`: the same, for the train tasks that it was scored on in screening."
TOOLS = "\n- `tools.json`: the whole schemas of the tools, for a domain that has any."
MEMORY = f"""
- `tried.md` and `edits.json`: the latest edits, and the train tasks that each fixed and broke.
- `notes.json`: the notes that earlier editors left.
- `{NOTES_FILE}`: empty. Write there what you have learned, in up to {NOTES_CHARACTERS:,} characters. All later editors
  read it, even if this edit comes to nothing. They also read your last message, so sum up your change in it."""
INSTRUCTIONS = """\
Improve the agent in this repository, so that it and its descendants score higher.

Repository: {repository}
Results: {results}

The briefing below shows why tasks failed and what was tried before. Edit the repository in a way that should help on
tasks that you have not seen. Nobody will answer questions.

"""
# An editor with tools sends its briefing again with every call, and needs room in its window for what it reads.
USUAL_CALLS, OTHER_BYTES = 10, 24_000
FILES_LISTED, MOST_QUOTED_BYTES = 30, 4000
EVOLVING = "{editor} makes the new agent's own children, so a better editor pays off in every descendant."
FROZEN = "Every child is made by the seed's {editor}, whatever the repository has."
TASK_COMMAND = (
    "The task agent is the command {command}. It runs once for each question, in the repository, or in the task's"
    " folder if the task has files. It gets the inputs as a line of JSON on standard input, and in place of `{{name}}`"
    " in an argument. Its answer is what it writes to the file `$HYPERAGENTS_ANSWER`, or else all its standard output."
    " It must exit with 0. `$HYPERAGENTS_AGENT` is the repository. You can change its files, but not the command."
)
TEXT_AGENT = (
    "The task agent is one model call with `prompt.md`, and the whole reply is its answer. It has no code, and may get"
    " none. A task's input replaces its name in braces, or else follows as the user's message. Keep the prompt's names"
    ' in braces, and add none. `examples.json` may list earlier turns, as `{"inputs": {...}, "answer": "..."}`.'
)
ONLY_TEXT = "It has no code, and may get none. Keep the prompt's names in braces, and add none."
META_COMMAND = (
    "The meta agent is the command {command}. It runs in the repository with its instructions on standard input,"
    " edits files, and exits with 0."
)
INTERFACES = {
    "task_agent": "`task_agent.TaskAgent(model=, chat_history_file=).forward(inputs)` returns `(prediction, history)`.",
    **{
        module: f"`{module}.MetaAgent(model=, chat_history_file=).forward(repo_path=, eval_path=, iterations_left=)`"
        " edits files."
        for module in ("meta_agent", *CHEAP_MODULES.values())
    },
    "coding_agent": "`coding_agent.CodingAgent(model=, chat_history_file=).forward(repo_path=, problem_statement=)`"
    " edits files.",
    "select_next_parent": "`select_next_parent.select_next_parent(archive, output_dir, domains)` returns the id of the"
    " next parent. The newest agent's is used. Weak agents can be stepping stones, so mere greed does not pay.",
    "ensemble": "`ensemble.ensemble(domain, task, generate_output_dir, split)` returns a prediction, made from other"
    " agents' stored ones. Its results are in `gen_<n>/predictions_ensemble_<domain>_train.csv`.",
}


async def briefing(edit: Edit) -> Tree:
    store, work, prepared = edit.relay.gateway, edit.work, edit.prepared
    cases, memory = await parents_cases(edit), await recall(edit)
    images = await images_of_failures(edit, cases, calls=USUAL_CALLS, other_bytes=OTHER_BYTES)
    other_bytes, (about_images, image_files) = OTHER_BYTES + sum(each.room for each in images), as_files(images)
    longest, *_ = await evidence(edit, cases, memory, calls=USUAL_CALLS, other_bytes=other_bytes)
    index = {
        "parent": work.parent,
        "parent_folder": research.folder_of(work.parent),
        "iterations_left": work.iterations_left,
        "editable_text": editable_text(edit.start, edit.order.spec.agent),
        "constant_inputs": {domain: list(inputs) for domain, inputs in constant_inputs(cases).items()},
        "agents": [agent.model_dump(exclude={"commit"}) for agent in work.agents],
    }
    files = image_files | text_files(
        {
            README_FILE: f"{_situation(edit)}\n{longest}{about_images}{from_the_user(edit.order)}",
            "index.json": research.as_json(index),
            "tried.md": "".join(f"{each.as_line(SUMMARY_CHARACTERS)}\n" for each in memory.all_edits),
            "focus.json": research.as_json(await focus(edit, cases)),
            "archive.jsonl": research.archive_line([agent.index for agent in work.agents]),
        }
    )
    if conversations.converses(prepared):
        files |= text_files({"tools.json": research.as_json(await tools_of(edit, cases))})
    if has_memory(edit):
        notes, edits = memory.all_notes, [each.as_json() for each in memory.all_edits]
        files |= text_files(
            {"edits.json": research.as_json(edits), "notes.json": research.as_json(notes), NOTES_FILE: ""}
        )
    shown, detail = [agent for agent in work.agents if agent.index in work.shown], research.FOR_EDITORS
    for agent in shown:
        job = work.shown[agent.index]
        files |= await research.edit_record(
            store, agent, job if job and await may_show_transcript(edit, job) else None, detail
        )
    files |= await _train_records(store, prepared, shown, detail)
    if borrowed := await read(store, layout.MEMBERS, Members):
        members = [member.agent for member in borrowed.members]
        theirs = await _train_records(store, prepared, members, replace(detail, transcripts=0))
        files |= {f"members/{path}": file for path, file in theirs.items()}
    return files


async def _train_records(
    store: Store, prepared: Prepared, agents: Sequence[AgentSummary], detail: research.Detail
) -> Tree:
    files: Tree = {}
    for domain in prepared.searched:
        tasks = await read_tasks(store, domain, "train", range(min(research.MOST_TASKS, domain.sizes["train"])))
        for agent in (agent for agent in agents if agent.commit):
            files |= await research.split_record(store, agent, domain.name, "train", tasks, detail)
    return files


def instructions(results: Tree, repository: str, folder: str) -> str:
    """What a meta command reads. `results` are the files in `folder`."""
    return INSTRUCTIONS.format(repository=repository, results=folder) + results[README_FILE].content.decode()


def shown_as(spec: RunSpec, module: str) -> str:
    command = spec.command_for(module)
    return f"`{shlex.join(command)}`" if command else f"`{module}.py`"


def contract(order: Order) -> str:
    """What an edit must keep working."""
    spec = order.spec
    is_text = bool(order.prepared and order.prepared.is_text)
    lines = [_interface(spec, module, is_text=is_text) for module in required_modules(spec).all]
    if order.prepared and conversations.converses(order.prepared):
        if is_text:
            lines[lines.index(TEXT_AGENT)] = f"{conversations.about_a_prompt(order.prepared)} {ONLY_TEXT}"
        else:
            lines.append(conversations.about_code(order.prepared))
    size = f"{tree.MOST_FILES:,} files and {tree.MOST_BYTES >> 20} MiB"
    lines.append(f"The repository has at most {size}, and no link that leaves it.")
    lines += [*policy_of(spec).notes_for_editor(), *notes_on_judges(order.prepared)]
    if spec.agent.editable_paths:
        editable = ", ".join(spec.agent.editable_paths)
        lines.append(f"Only these paths may be changed, added or removed: {editable}. Changes elsewhere are dropped.")
    if spec.agent.protected_paths:
        lines.append(f"Changes to these paths are undone: {', '.join(spec.agent.protected_paths)}.")
    return "\n".join(f"- {line}" for line in lines)


def _interface(spec: RunSpec, module: str, *, is_text: bool) -> str:
    if is_text and module == "task_agent":
        return TEXT_AGENT
    if not spec.command_for(module):
        return INTERFACES[module]
    return (TASK_COMMAND if module == "task_agent" else META_COMMAND).format(command=shown_as(spec, module))


def _provisions(spec: RunSpec) -> list[str]:
    """What agent code has besides its own model and files."""
    agent, lines = spec.agent, []
    if agent.models:
        listed = ", ".join(f"`{role}` ({spec.models[role].name})" for role in agent.models)
        lines.append(f"A request that names one of these models gets it instead, at its own price: {listed}.")
    for mount in agent.mounts or ():
        lines.append(f"`${mount_variable(mount.name)}` is the path of read-only data, for you and the task agent.")
    for service in agent.services or ():
        who = "You and the task agent" if service.meta_agent else "The task agent, but not you,"
        lines.append(
            f"{who} can call an HTTP service at `${service_variable(service.name)}`, with no credentials."
            f" It allows: {', '.join(service.allow)}."
        )
    if agent.env:
        lines.append(f"The task agent also gets these variables: {', '.join(sorted(agent.env))}.")
    return lines


def _heredity(spec: RunSpec) -> str:
    maker = spec.search.meta_agent
    editor = shown_as(spec, maker.module)
    if spec.agent.editable_paths:
        scope = "You may change only the paths that are listed below."
        return f"{scope} {FROZEN.format(editor=editor)}" if maker.is_frozen else scope
    return (
        f"You may change any file. {(FROZEN if maker.is_frozen else EVOLVING).format(editor=editor)}\n"
        "Only files in the repository are inherited."
    )


def from_the_user(order: Order) -> str:
    hints = "\n".join(f"- {hint}" for hint in order.spec.steering.hints)
    instructions = "\n\n".join(filter(None, (order.spec.agent.instructions, hints and f"Hints:\n{hints}")))
    return f"\n## From the person running this\n{instructions}\n" if instructions else ""


def _files(repository: Tree, spec: RunSpec) -> str:
    nearest = sorted(repository, key=lambda path: (path.count("/"), path))[:FILES_LISTED]
    more = f", and {len(repository) - len(nearest):,} more" if len(repository) > len(nearest) else ""
    sizes = {path[-100:]: len(repository[path].content) for path in nearest}
    lines, room = [f"Its files, with their bytes: {as_data(sizes)}{more}"], MOST_QUOTED_BYTES
    for path in editable_text(repository, spec.agent)[:FILES_LISTED]:
        if size_of(line := f"{as_data(path)} holds {as_data(repository[path].content.decode())}") <= room:
            lines, room = [*lines, line], room - size_of(line)
    return "\n".join(lines)


def _situation(edit: Edit) -> str:
    order, work = edit.order, edit.work
    assert order.prepared
    spec = order.spec
    allowances = [
        f"A task of `{domain.name}` may take {domain.task_timeout_seconds} s and {domain.task_limits.calls} calls."
        for domain in order.prepared.searched
    ]
    allowances += filter(None, [about_drafts(spec), note_for_editor(order.prepared.editor_paths)])
    if "embedding" in spec.models:
        allowances.append("Embeddings are served there too.")
    if order.prepared.packages:
        allowances.append(f"These packages are installed: {', '.join(spec.agent.requirements)}.")
    return README.format(
        index=work.index,
        parent=work.parent,
        left=work.iterations_left,
        folder=research.folder_of(work.parent),
        files=_files(edit.start, spec),
        screening=SCREENING if work.aim else "",
        tools=TOOLS if conversations.converses(order.prepared) else "",
        memory=MEMORY if has_memory(edit) else "",
        heredity=_heredity(spec),
        contract=contract(order),
        edit=spec.search.meta_agent,
        allowances="\n".join([*allowances, *_provisions(spec)]),
    )
