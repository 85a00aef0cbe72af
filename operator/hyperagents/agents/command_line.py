"""The arguments of `agent.command` and `agent.metaCommand`: which files they name, and what is filled into them."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence

from hyperagents.agents.variables import AGENT, NAME
from hyperagents.api.base import Json
from hyperagents.archive.tree import Tree, file_at
from hyperagents.domain import AgentFailure

# Linux's limit for one argument. All arguments and variables together may have about twice as much.
LONGEST_ARGUMENT = 128 * 2**10 - 1
LONGEST_COMMAND = 2**20
PLACEHOLDER = re.compile(rf"\$\$\((?P<escaped>{NAME})\)|\$\((?P<variable>{NAME})\)|\{{(?P<input>[^{{}}]+)\}}")
SCRIPT_ENDINGS = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".php", ".lua", ".jar")


def named_files(argv: Sequence[str], tree: Tree) -> list[str]:
    """The agent's own files among the arguments."""
    words = [*argv, *(argument.partition("=")[2] for argument in argv)]
    if "-m" in argv[1:-1]:
        module = argv[argv.index("-m", 1) + 1].replace(".", "/")
        words += [f"{module}.py", f"{module}/__main__.py"]
    paths = (posixpath.normpath(word.removeprefix(f"$({AGENT})/")) for word in words)
    return [path for path in dict.fromkeys(paths) if not path.startswith("/") and file_at(tree, path)]


def scripts(argv: Sequence[str], tree: Tree) -> list[str]:
    return [posixpath.normpath(argv[number]) for number in _script_positions(argv, tree)]


def anchored(argv: Sequence[str], tree: Tree) -> list[str]:
    """Lets the command find its scripts from any folder."""
    positions = _script_positions(argv, tree)
    return [f"$({AGENT})/{argument}" if number in positions else argument for number, argument in enumerate(argv)]


def _script_positions(argv: Sequence[str], tree: Tree) -> list[int]:
    """The program if it is one of the agent's files, and the first of its arguments that is a script of the agent's."""
    files = {n: file for n, word in enumerate(argv) if not word.startswith("/") and (file := file_at(tree, word))}
    found = [n for n, file in files.items() if n and (file.executable or argv[n].endswith(SCRIPT_ENDINGS))][:1]
    if 0 in files and "/" in argv[0]:
        # A script's own arguments are what it works on. An installed tool, such as tsx, runs its argument.
        return [0, *found] if "bin" in argv[0].replace(".", "").split("/") else [0]
    return found


def filled(argv: Sequence[str], inputs: Json, variables: Mapping[str, str]) -> list[str]:
    """In one pass, so that nothing in an input is taken for a placeholder. An input never chooses the program."""

    def fill(argument: str, inputs: Json) -> str:
        def value(found: re.Match[str]) -> str:
            if found["escaped"] in variables:
                return found[0][1:]
            if found["input"] in inputs:
                return _as_argument(found["input"], inputs[found["input"]])
            if found["input"]:  # other braces stay, but there may be variables between them
                return "{" + fill(found["input"], {}) + "}"
            return variables.get(found["variable"], found[0])

        return PLACEHOLDER.sub(value, argument)

    arguments = [fill(argv[0], {}), *(fill(argument, inputs) for argument in argv[1:])]
    sizes = [len(argument.encode()) for argument in arguments]
    if max(sizes) > LONGEST_ARGUMENT or sum(sizes) > LONGEST_COMMAND:
        raise AgentFailure(
            f"its inputs make an argument of {max(sizes):,} bytes, and the limit is 128 KiB for one and 1 MiB for all; "
            "take the placeholder out of the command, and read standard input"
        )
    return arguments


def _as_argument(name: str, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if re.search("[\0\ud800-\udfff]", text):
        raise AgentFailure(
            f"the input {name!r} has a NUL or half a character, which no argument can hold; "
            f"take {{{name}}} out of the command, and read standard input"
        )
    return text
