"""What kind of agent a folder holds, and how to run it."""

import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hyperagents.agents.prompt import PROMPT
from hyperagents.api.base import BadInput
from hyperagents.inputs.init.lines import Line, Remarks, some, source_at
from hyperagents.inputs.init.project import NODE_SUFFIXES, Project
from hyperagents.inputs.init.requirements import imports, requirements
from hyperagents.inputs.privacy.selection import CODE

KINDS = {
    "class": "task_agent.py",
    "python": "Python program",
    "node": "Node program",
    "claude": "CLAUDE.md or .claude/skills",
    "codex": "AGENTS.md or .agents/skills",
    "prompt": "prompt.md without code",
}
ENTRY_NAMES = ("agent", "main", "index", "app", "run", "cli", "bot", "__main__")
USES_A_MODEL = re.compile(
    r"anthropic|openai|from agents import|litellm|dspy|pydantic_ai|langchain|smolagents|genai|@ai-sdk", re.IGNORECASE
)
READS_STDIN = re.compile(r"\bstdin\b|\binput\(\)|readFileSync\(0")
READS_ARGUMENTS = re.compile(r"\bargv\b|\b(?:argparse|click|typer|commander|yargs)\b")


@dataclass(frozen=True)
class CodingTool:
    title: str
    package: str
    provider: str
    marks: tuple[str, ...]
    """The files and folders that show that a project is for this tool."""
    also_reads: tuple[str, ...]
    arguments: tuple[str, ...]
    env: dict[str, str]


# Both tools already run in a sandbox, and nobody is there to grant permissions.
TOOLS = {
    "claude": CodingTool(
        "Claude Code",
        "@anthropic-ai/claude-code",
        "anthropic",
        ("CLAUDE.md", ".claude/CLAUDE.md", ".claude/skills"),
        (".claude/agents", ".claude/commands", ".claude/rules", "skills", "SKILL.md"),
        ("--print", "--dangerously-skip-permissions"),
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    ),
    "codex": CodingTool(
        "Codex",
        "@openai/codex",
        "openai",
        ("AGENTS.md", ".agents/skills", ".codex/skills"),
        ("skills", "SKILL.md"),
        (
            *("exec", "--skip-git-repo-check", "--sandbox", "danger-full-access"),
            *("-c", "web_search=disabled", "-c", "analytics.enabled=false", "-c", "model_provider=run", "-c"),
            "model_providers.run={name='run',base_url='$(OPENAI_BASE_URL)',env_key='OPENAI_API_KEY'}",
        ),
        {},
    ),
}


@dataclass(frozen=True)
class FoundAgent:
    project: Project
    kind: str
    mark: str
    """The file that shows the agent's kind. For a program, this is the file that starts it."""


def find_agent(home: Project, kind: str | None, command: str | None, remarks: Remarks) -> FoundAgent | None:
    """Looks for an agent in the folder, and then in its direct subfolders. None means the built-in seed."""
    if command and kind:
        raise BadInput("--command says how to run the agent, and so does --kind; give one of them")
    if command:
        return FoundAgent(home, "command", command)
    if kind not in (None, "seed", *KINDS):
        raise BadInput(f"--kind: {kind!r} is unknown; use one of: {', '.join(KINDS)}, seed")
    below = [Project(home.folder / top) for top in dict.fromkeys(n.split("/")[0] for n in home.files if "/" in n)]
    found = [each for each in _agents_in(home) if kind in (None, each.kind)]
    if not any(map(is_sure, found)):
        found += [e for project in below for e in _agents_in(project) if kind in (None, e.kind) and is_sure(e)]
    if not found and kind in (None, "prompt"):
        found = [FoundAgent(project, "prompt", PROMPT) for project in (home, *below) if _is_just_a_prompt(project)]
    if kind in KINDS and not found:
        raise BadInput(f"--kind: {home.folder} has no {KINDS[kind]}; name another folder, or give --command")
    if not found:
        return None
    # Prefer an agent that we are sure of: many programs have an AGENTS.md for their developers, and many folders have
    # some script.
    best, *others = sorted(found, key=lambda each: not is_sure(each))
    if others and best.kind != "class":
        rivals = some([f"{_place(each, home)} ({_flag(each, best)})" for each in others])
        remarks.doubts.append(f"The agent is taken to be {_place(best, home)}, but could be {rivals}.")
    return best


def agent_lines(
    agent: FoundAgent, home: Project, base: Path, inputs: list[str], model: str, remarks: Remarks
) -> list[Line]:
    """The entries of `spec.agent`, except `source` and `models`. `base` is the manifest's folder."""
    if agent.kind in TOOLS:
        return _tool_lines(agent, home, base, inputs, model, remarks)
    if agent.kind == "prompt":
        remarks.guesses.append(f"Agent: the prompt in {_place(agent, home)}, with one model call for each task.")
        return []
    lines, project = [], agent.project
    if agent.kind == "class":
        remarks.guesses.append(f"Agent: the class in {_place(agent, home)}.")
    elif agent.kind == "command":
        lines.append(Line("command", _split(agent.mark), "it gets a task as JSON on standard input"))
    else:
        lines.append(_command(agent, inputs, remarks))
    if project.has("node_modules"):
        lines.append(Line("protectedPaths", ["node_modules"], "all else may evolve; to narrow it, set editablePaths"))
    elif agent.kind != "python" and project.package.get("dependencies"):
        remarks.doubts.append(f"The sandbox has no network, so first run `npm install` in {project.folder}.")
    if agent.kind != "node":
        lines += requirements([project] if project == home else [project, home], remarks)
    if imports(project, "agents"):
        lines.append(Line("env", {"OPENAI_AGENTS_DISABLE_TRACING": "1"}, "the sandbox cannot send traces"))
    return lines


def _agents_in(project: Project) -> Iterator[FoundAgent]:
    if project.has("task_agent.py"):
        yield FoundAgent(project, "class", "task_agent.py")
    for entry in _entries(project):
        yield FoundAgent(project, "python" if entry.endswith(".py") else "node", entry)
    marked = {kind: mark for kind, tool in TOOLS.items() for mark in reversed(tool.marks) if project.has(mark)}
    if not marked and (skill := next((n for n in project.files if Path(n).name == "SKILL.md"), None)):
        marked = {"claude": skill}
    yield from (FoundAgent(project, kind, mark) for kind, mark in marked.items())


def _is_just_a_prompt(project: Project) -> bool:
    return project.has(PROMPT) and not any(name.endswith(CODE) for name in project.files)


def _entries(project: Project) -> list[str]:
    """The files that may start a program, the likeliest first."""
    package = project.package
    start = package.get("scripts", {}).get("start") if isinstance(package.get("scripts"), dict) else None
    named = [*str(start).split(), package.get("bin"), package.get("main")]
    declared = [name for each in named if (name := str(each).removeprefix("./")) in project.sources]
    near = [name for name in project.sources if Path(name).parent.as_posix() in (".", "src") or "__main__" in name]
    usual = [name for stem in ENTRY_NAMES for name in near if Path(name).stem == stem]
    scripts = [name for name in near if "__main__" in (text := project.sources[name]) or READS_STDIN.search(text)]
    lone = near if len(near) == 1 and USES_A_MODEL.search(project.sources[near[0]]) else []
    entries = dict.fromkeys(declared or [*usual, *scripts] or lone)
    return [name for name in entries if name not in ("task_agent.py", "meta_agent.py")]


def is_sure(agent: FoundAgent) -> bool:
    """False for a program that seems to call no model."""
    if agent.kind not in ("python", "node"):
        return True
    suffixes = ".py" if agent.kind == "python" else NODE_SUFFIXES
    sources = agent.project.sources
    others = tuple(name.removesuffix("task_agent.py") for name in sources if name.endswith("/task_agent.py"))
    return any(USES_A_MODEL.search(sources[n]) for n in sources if n.endswith(suffixes) and not n.startswith(others))


def _place(agent: FoundAgent, home: Project) -> str:
    return (agent.project.folder / agent.mark).relative_to(home.folder).as_posix()


def _flag(rival: FoundAgent, chosen: FoundAgent) -> str:
    if rival.project != chosen.project:
        return f"hyperagents init {shlex.quote(str(rival.project.folder))} --data FILE"
    return f"--kind {rival.kind}" if rival.kind != chosen.kind else f"--command {shlex.join(_program(rival))!r}"


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise BadInput(f"--command: {error}; write it as you would in a shell") from None


def _program(agent: FoundAgent) -> list[str]:
    entry = f"./{agent.mark}" if agent.mark.startswith("-") else agent.mark
    if entry.endswith("/__main__.py"):
        return ["python3", "-m", entry.removesuffix("/__main__.py").replace("/", ".")]
    if entry.endswith("ts") and agent.project.has("node_modules/.bin/tsx"):
        return ["node_modules/.bin/tsx", entry]
    return ["python3" if agent.kind == "python" else "node", entry]


def _command(agent: FoundAgent, inputs: list[str], remarks: Remarks) -> Line:
    argv, text = _program(agent), agent.project.sources[agent.mark]
    if READS_STDIN.search(text):
        why = "it gets a task as one line of JSON on standard input, and prints its answer"
    elif READS_ARGUMENTS.search(text):
        argv += [f"{{{name}}}" for name in inputs]
        why = "each {name} becomes that input, and what it prints is the answer"
        remarks.doubts.append(f"{agent.mark} reads arguments. If it wants them otherwise, give --command.")
    else:
        why = "it must read a task as one line of JSON from standard input, and print its answer"
        remarks.doubts.append(
            f"{agent.mark} seems to read neither standard input nor arguments. Have it read the task as JSON from "
            "standard input, or give --command."
        )
    if not is_sure(agent):
        remarks.doubts.append(f"{agent.mark} seems to call no model. If it is not your agent, give --kind seed.")
    remarks.guesses.append(f"Agent: the program `{' '.join(argv)}`; {why}.")
    return Line("command", argv, why)


def _tool_lines(
    agent: FoundAgent, home: Project, base: Path, inputs: list[str], model: str, remarks: Remarks
) -> list[Line]:
    tool, project = TOOLS[agent.kind], agent.project
    # If one tool's file links to the other tool's file or includes it, the target must be editable too.
    shared = ["AGENTS.md"] if agent.kind == "claude" and "@AGENTS.md" in project.text("CLAUDE.md") else []
    present = [name for name in (*tool.marks, *tool.also_reads, *shared) if project.has(name)] or [agent.mark]
    editable = [f"{name}/**" if (project.folder / name).is_dir() else name for name in present]
    targets = [(project.folder / name).resolve() for name in present if (project.folder / name).is_symlink()]
    editable += [each.relative_to(project.folder).as_posix() for each in targets if each.is_relative_to(project.folder)]
    editable = list(dict.fromkeys(editable))
    remarks.guesses.append(f"Agent: {tool.title}, with only {some(editable)} evolving.")
    if not any(map(project.has, tool.marks)):
        remarks.doubts.append(
            f"{tool.title} finds skills in .claude/skills. Move yours there, or name it in CLAUDE.md."
        )

    prompt = f"{{{inputs[0]}}}" if len(inputs) == 1 else "\n".join(f"{name}: {{{name}}}" for name in inputs)
    program = agent.kind
    # The sandbox shows the system's programs, and none from a home folder.
    is_system = Path(shutil.which(program) or "/").resolve().is_relative_to("/usr")
    lines = [
        Line("command", [program, *tool.arguments, "--model", model.rpartition("/")[2], "--", prompt]),
        Line("editablePaths", editable, "only these evolve"),
    ]
    env = dict(tool.env)
    install = f"npm install --prefix cli {tool.package}"
    if home.has(f"cli/node_modules/.bin/{program}"):
        lines.append(Line("mounts", [{"name": "cli", "source": source_at(home.folder / "cli", base)}], install))
        env["PATH"] = "$(HYPERAGENTS_MOUNT_CLI)/node_modules/.bin:$(PATH)"
    elif not is_system:
        remarks.doubts.append(f"The sandbox has no `{program}`. Run `{install}` in {home.folder}, and init again.")
    return [*lines, Line("env", env)] if env else lines
