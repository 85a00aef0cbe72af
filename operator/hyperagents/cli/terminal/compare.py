"""Groups of runs as the paper's table."""

from rich import box
from rich.console import Group
from rich.table import Table

from hyperagents.cli.terminal.console import plain
from hyperagents.client.compare import Compared

COLUMNS = ("Group", "Runs", "Seed", "Best (95% interval)", "Gain", "p", "Tokens", "USD")


def comparison_tables(compared: Compared) -> Group:
    tables: dict[str, Table] = {}
    for row in compared.rows:
        if row.domain not in tables:
            tables[row.domain] = Table(*COLUMNS, title=row.domain, title_justify="left", box=box.MARKDOWN)
        tables[row.domain].add_row(
            plain(row.group),
            str(row.runs),
            f"{row.seed:.3f}",
            f"{row.best:.3f} ({row.low:.3f} to {row.high:.3f})",
            f"{row.gain:+.3f}" + (f" (imp@{row.imp_at})" if row.imp_at is not None else ""),
            "" if row.p is None else f"{row.p:.3f} ({row.test})",
            f"{row.tokens:,}",
            f"{row.usd:,.2f}",
        )
    return Group(*tables.values(), *(plain(note, "dim") for note in compared.notes))
