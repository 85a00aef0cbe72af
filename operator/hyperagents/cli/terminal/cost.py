"""A run's spend as tables."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from hyperagents.api.spend import Spend
from hyperagents.cli.terminal.console import plain
from hyperagents.client.cost import AgentCost, Cost, by_model, by_purpose, in_words
from hyperagents.client.run import Run
from hyperagents.client.wording import OFFLINE_NOTICE, dollars, uses_offline

MOST_AGENTS_SHOWN = 20


def cost_tables(cost: Cost, run: Run, *, every_agent: bool) -> Group:
    agents, notes = cost.agents, []
    if len(agents) > MOST_AGENTS_SHOWN and not every_agent:
        agents = sorted(agents, key=lambda agent: cost.share(agent.total), reverse=True)[:MOST_AGENTS_SHOWN]
        notes.append(
            f"These are the {len(agents)} most expensive of {len(cost.agents):,} agents; --all lists every one."
        )
    if uses_offline(run.spec):
        notes.append(OFFLINE_NOTICE)
    tables = [
        _shares("Model", by_model(cost, run.objects), cost),
        _shares("Purpose", by_purpose(cost), cost),
        _agents(agents, cost),
    ]
    parts: list[RenderableType] = [Text(line) for line in in_words(cost, run.objects)]
    for table in tables:
        if table.row_count:
            parts += [Text(), table]
    return Group(*parts, *(Text(f"\n{note}", "dim") for note in notes))


def _shares(title: str, rows: Sequence[tuple[str, Spend]], cost: Cost) -> Table:
    table = _table([title], ["Tokens", "USD", "Share"] if cost.total.usd else ["Tokens", "Share"])
    for name, spend in rows:
        amounts = [f"{spend.tokens:,}"]
        if cost.total.usd:
            amounts.append(dollars(spend.usd))
        table.add_row(plain(name), *amounts, f"{cost.share(spend):.0%}")
    return table


def _agents(agents: Sequence[AgentCost], cost: Cost) -> Table:
    def amount(spend: Spend) -> str:
        return dollars(spend.usd) if cost.total.usd else f"{spend.tokens:,}"

    has_drafts = any(agent.drafts and agent.drafts.tokens for agent in cost.agents)
    titles = ["Edit", *(["(of it, drafts)"] if has_drafts else []), "Scoring", "USD" if cost.total.usd else "Tokens"]
    table = _table(["Agent", "Outcome"], titles)
    for agent in agents:
        parts = (agent.edit, *([agent.drafts or Spend()] if has_drafts else []), agent.scoring, agent.total)
        table.add_row(str(agent.generation), agent.outcome or "in flight", *map(amount, parts))
    return table


def _table(names: Sequence[str], figures: Sequence[str]) -> Table:
    columns = [*map(Column, names), *(Column(title, justify="right") for title in figures)]
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
