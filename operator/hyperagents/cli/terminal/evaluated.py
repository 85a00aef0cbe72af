"""What `eval` found."""

from rich.console import Group

from hyperagents.api.verdict import Comparison
from hyperagents.cli.terminal.console import plain
from hyperagents.cli.terminal.verdict import caution_line, comparison_table, contenders_table
from hyperagents.client.evaluate import Evaluated
from hyperagents.client.wording import ANSWERERS, money


def evaluated_lines(found: Evaluated) -> Group:
    rows: list[tuple[str, Comparison]] = [(each.name + ANSWERERS[each.answerer].suffix, each) for each in found.domains]
    rows += [("overall", found)] * (len(rows) > 1)
    how = [f"{found.tasks:,} tasks", f"{found.repeats} tries each" * (found.repeats > 1), found.model]
    return Group(
        *(
            [comparison_table((found.split or "new data").capitalize(), found.generation, rows)]
            * bool(found.generation)
        ),
        contenders_table(found.generation, found),
        *map(caution_line, found.cautions),
        plain(
            f"{', '.join(filter(None, how))}. Spent {money(found.spend)}. Looks at the test split: {found.test_looks}."
        ),
    )
