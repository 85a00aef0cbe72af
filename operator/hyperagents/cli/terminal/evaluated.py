"""What `eval` found."""

from collections import Counter

from rich.console import Group
from rich.table import Table
from rich.text import Text

from hyperagents.api.spend import Spend
from hyperagents.cli.terminal.console import plain
from hyperagents.cli.terminal.verdict import RESULT_STYLES, caution_line, comparison_table, contenders_table, table_of
from hyperagents.client.editor_result import EditorsCompared
from hyperagents.client.evaluate import Evaluated
from hyperagents.client.wording import money, whose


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


def editors_lines(found: EditorsCompared) -> Group:
    table = table_of("Editor", "Mean gain", f"imp@{found.children}", "Scored", "Unchanged", "Broken", "Its edits cost")
    for name, editor in ((f"Agent {found.generation}", found.editor), ("Seed", found.seed_editor)):
        outcomes = Counter(child.outcome for child in editor.children)
        counts = (str(outcomes[outcome]) for outcome in ("Scored", "NoChange", "Broken"))
        spend = sum((child.edit_spend for child in editor.children), Spend())
        table.add_row(name, f"{editor.gain:+.3f}", f"{editor.imp_at_k:+.3f}", *counts, money(spend))
    difference = f"{found.difference:+.3f} (95% interval {found.low:+.2f} to {found.high:+.2f})"
    said = f": the mean gain of {whose(found.generation)} minus the seed's is {difference}."
    how = f"Gains are over the seed's {found.seed_score:.3f} on {found.tasks:,} validation tasks"
    best = f"imp@{found.children} is the best child's gain, which luck flatters"
    return Group(
        table,
        Text.assemble((found.result, RESULT_STYLES.get(found.result, "bold")), said),
        *map(caution_line, found.cautions),
        plain(f"{how}. {best}. Spent {money(found.spend)}."),
    )
