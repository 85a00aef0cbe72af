"""What `eval` found."""

from rich.console import Group
from rich.table import Table
from rich.text import Text

from hyperagents.cli.terminal.console import plain
from hyperagents.cli.terminal.verdict import caution_line, comparison_table, contenders_table
from hyperagents.client.evaluate import Evaluated
from hyperagents.client.wording import money


def evaluated_lines(found: Evaluated) -> Group:
    parts: list[Table | Text] = []
    if found.generation:
        parts.append(comparison_table((found.split or "new data").capitalize(), found.generation, found, found.domains))
    parts += [contenders_table(found.generation, found), *map(caution_line, found.cautions)]
    how = f"{found.tasks:,} tasks"
    if found.repeats > 1:
        how += f", {found.repeats} tries each"
    if found.model:
        how += f", with {found.model}"
    return Group(*parts, plain(f"{how}. Spent {money(found.spend)}. Looks at the test split: {found.test_looks}."))
