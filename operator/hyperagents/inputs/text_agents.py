"""Decides from an agent's files whether it is a text agent, and checks one before it is paid for."""

import difflib
import re
from collections.abc import Collection, Sequence

from hyperagents.agents import placeholders
from hyperagents.agents.command_line import named_files
from hyperagents.agents.paths import editable_text, in_words, may_change
from hyperagents.agents.prompt import DOMAIN, EXAMPLES, PROMPT, TASK_AGENT, BadPrompt, Prompt, fillable, is_text
from hyperagents.api.base import BadInput
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spec import RunSpec
from hyperagents.archive.tree import Tree
from hyperagents.inputs.privacy.private import Splits
from hyperagents.inputs.privacy.selection import CODE
from hyperagents.search.policies import required_modules

LIKE_A_TYPO = 0.75
GIVE_CODE = f"give the agent a {TASK_AGENT} or a command"
FOR_CODE = ("requirements", "mounts", "services", "env", "models")


def is_text_agent(tree: Tree, spec: RunSpec) -> bool:
    return not spec.agent.command and is_text(tree)


def unused_code(tree: Tree, spec: RunSpec) -> list[str]:
    """All of a would-be text agent's code, unless a sandboxed part of the run is among it."""
    not_code = ("task_agent", *([] if spec.has_editor_code else [spec.search.meta_agent.module]))
    parts = {f"{module}.py" for module in required_modules(spec).all if module not in not_code}
    has_own_part = parts & tree.keys() or named_files(spec.agent.meta_command or [], tree)
    return [] if has_own_part and is_text(tree) else [path for path in sorted(tree) if path.endswith(CODE)]


def why_not_text(tree: Tree, spec: RunSpec) -> str | None:
    """Why a folder that is meant to be a text agent is not one."""
    if code := unused_code(tree, spec):
        return f"it has code ({in_words(code)}), which a text agent never runs"
    if not is_text(tree):
        return f"it has no {PROMPT} at its top" if PROMPT not in tree else "it has a task agent of its own"
    try:
        Prompt.of(tree)
    except BadPrompt as error:
        return str(error)
    return None


def editable_files(tree: Tree, spec: RunSpec) -> list[str]:
    """Which of the prompt and the examples may change. `Examples` may create `examples.json`."""
    files = [path for path in (PROMPT, EXAMPLES) if path in editable_text(tree, spec.agent)]
    can_begin = spec.search.meta_agent.method == "Examples" and EXAMPLES not in tree
    return [*files, EXAMPLES] if can_begin and may_change(EXAMPLES, spec.agent) else files


def check_domains(domains: Sequence[PreparedDomain], where: str) -> None:
    for domain in domains:
        if domain.takes_one_answer is False and not domain.takes_prompt:
            raise BadInput(f"{where}: a prompt gives one answer in words, and {domain.name} takes more; {GIVE_CODE}")


def check_settings(spec: RunSpec) -> None:
    """Raises BadInput for a setting that only code could use, in a run that has none."""
    unused = [name for name in FOR_CODE if getattr(spec.agent, name)]
    has_graders = any(domain.grader for domain in spec.domains)
    if unused and not (spec.has_sandboxed_search or has_graders or spec.verdict.agents_by_field()):
        fix = f"remove it, or {GIVE_CODE}"
        raise BadInput(f"spec.agent.{unused[0]}: the agent is a prompt, and has no code to use it; {fix}")


def input_names(tasks: Sequence[Splits]) -> list[set[str]]:
    """For each domain, the names of the inputs that a prompt may have in braces."""
    return [{name for split in splits.values() for task in split for name in fillable(task.inputs)} for splits in tasks]


def check_placeholders(tree: Tree, inputs: Sequence[Collection[str]], where: str) -> list[str]:
    """Raises BadInput for what was surely meant to be filled and would not be. Returns notices about the rest."""
    try:
        prompt = Prompt.of(tree).text
    except BadPrompt as error:
        raise BadInput(f"{where}: {error}; fix it") from None
    if not inputs:  # the data is not on this machine
        return []
    known = sorted({name for names in inputs for name in names})
    shared = [name for name in known if all(name in names for names in inputs)]
    found = placeholders.lookalikes(prompt) | placeholders.used_in(prompt, known)
    unfilled = {name: written for name, written in found.items() if name not in (*shared, DOMAIN)}
    for name, written in unfilled.items():
        if name in known:
            raise BadInput(f"{where}: the prompt has {written}, and only some domains have that input; remove it")
        if meant := _input_meant(name, known):
            fix = f"write {{{meant}}}, since a prompt is no template and only an input's name in braces is filled"
            raise BadInput(f"{where}: the prompt has {written}, which would reach the model unfilled; {fix}")
    unfilled |= placeholders.in_other_styles(prompt, known)
    used = placeholders.used_in(prompt, shared).values()
    # It may be a price, or another language's placeholder.
    notices = [
        f"{where}: in ${each}, only {each} is replaced, and the $ stays" for each in used if f"${each}" in prompt
    ]
    if not unfilled:
        return notices
    sent = f"the model gets {placeholders.listed(unfilled)} as it is written in the prompt"
    filled = in_words([f"{{{name}}}" for name in shared])
    return [*notices, f"{where}: {sent}" + (f". Only these are filled in: {filled}" if shared else "")]


def _input_meant(name: str, inputs: Sequence[str]) -> str | None:
    if name.startswith(("'", '"')):  # a JSON object in doubled braces
        return None
    by_lower_case = {each.casefold(): each for each in inputs}
    close = difflib.get_close_matches(name.casefold(), by_lower_case, n=1, cutoff=LIKE_A_TYPO)
    is_expression = re.search(r"[%.|!:\[(]", name)
    mentioned = [word for word in re.findall(r"\w+", name.casefold()) if is_expression and word in by_lower_case]
    return next((by_lower_case[each] for each in (*close, *mentioned)), None)
