"""The agent that a run starts from."""

import ast
from collections.abc import Sequence
from pathlib import Path

import hyperagents
from hyperagents.api.base import BadInput
from hyperagents.archive.tree import MOST_BYTES, BadTree, Tree, read_tree

FIELD = "spec.agent.source"
META_AGENT_FILES = ("meta_agent.py", "agentkit/")


def built_in_seed() -> Tree:
    package = Path(hyperagents.__file__).parent
    in_wheel, in_checkout = package / "seed-agent", package.parents[1] / "seed-agent"
    return read_tree(in_wheel if in_wheel.is_dir() else in_checkout)


def seed_from(folder: Path, private: Sequence[Path]) -> Tree:
    """Agents read their own folder, so keys and labels that happen to lie in it stay out: `private`, and `.env`."""
    if not (folder / "task_agent.py").is_file():
        raise BadInput(f"{FIELD}: it has no task_agent.py at its top; name the agent's folder, with subPath if needed")
    try:
        tree = read_tree(folder.resolve(), {path.resolve() for path in private})
    except (BadTree, OSError) as error:
        raise BadInput(f"{FIELD}: {error}; remove that from the agent's folder") from None
    copies = {path.read_bytes() for path in private if path.is_file() and path.stat().st_size <= MOST_BYTES}
    tree = {path: file for path, file in tree.items() if Path(path).name != ".env" and file.content not in copies}
    if "meta_agent.py" not in tree:
        borrowed = {path: file for path, file in built_in_seed().items() if path.startswith(META_AGENT_FILES)}
        tree = borrowed | tree
    for name in ("task_agent.py", "meta_agent.py"):
        try:
            ast.parse(tree[name].content, name)
        except (SyntaxError, ValueError, RecursionError) as error:
            raise BadInput(f"{FIELD}: {name} is not valid Python: {error}; mend it") from None
    return tree
