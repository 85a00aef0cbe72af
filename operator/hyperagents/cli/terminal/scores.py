"""One agent's figures, as its domains reported them."""

from collections.abc import Iterator

from rich.console import Group
from rich.text import Text

from hyperagents.api.base import Json
from hyperagents.cli.terminal.console import plain
from hyperagents.client.wording import ROUND_WORDS


def report_lines(agent: Json) -> Group:
    lines = []
    for field, who, *_ in ROUND_WORDS.values():
        for domain, splits in agent[field].items():
            for split, report in splits.items():
                lines += [plain(f"{who} {agent['generation']} on {domain}, {split}", "bold"), *_figures(report, "  ")]
    return Group(*lines or [Text(f"Agent {agent['generation']} has not been scored.")])


def _figures(figures: Json, indent: str) -> Iterator[Text]:
    def shown(value: object) -> str:
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    for name, value in figures.items():
        if not isinstance(value, dict):
            yield plain(f"{indent}{name}: {shown(value)}")
        elif any(isinstance(inner, dict) for inner in value.values()):
            yield plain(f"{indent}{name}:")
            yield from _figures(value, indent + "  ")
        else:
            yield plain(f"{indent}{name}: " + ", ".join(f"{key} {shown(inner)}" for key, inner in value.items()))
