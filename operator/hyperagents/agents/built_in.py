"""The agent files that come with the product."""

from pathlib import Path

from hyperagents.archive.tree import Tree, read_tree


def shipped() -> Tree:
    package = Path(__file__).parents[1]
    in_wheel, in_checkout = package / "seed-agent", package.parents[1] / "seed-agent"
    return read_tree(in_wheel if in_wheel.is_dir() else in_checkout)
