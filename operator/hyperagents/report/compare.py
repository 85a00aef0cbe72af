"""Repeated runs, grouped by a label, as the paper's table."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from statistics import median

from rich import box
from rich.console import Group
from rich.table import Table

from hyperagents.api.base import BadInput, Json
from hyperagents.api.errors import did_you_mean
from hyperagents.api.run import Comparison, EvolutionRun
from hyperagents.report.terminal import OFFLINE_NOTICE, plain, uses_offline
from hyperagents.verdict.groups import chance_of_lead, median_of

OVERALL = "overall"
COLUMNS = ("Group", "Runs", "Seed", "Best (95% interval)", "Gain", "p", "Tokens", "USD")


@dataclass(frozen=True)
class Row:
    """Medians over one group's runs, of scores on the test split."""

    domain: str
    group: str
    runs: int
    seed: float
    best: float
    low: float
    high: float
    gain: float
    imp_at: int | None
    """The k for which `gain` is imp@k, if there is one."""
    p: float | None
    """For the first group being ahead of this one."""
    test: str | None
    tokens: int
    usd: float


@dataclass(frozen=True)
class Compared:
    rows: list[Row]
    notes: list[str]

    def wire(self) -> Json:
        return asdict(self)


def compare_runs(runs: Sequence[EvolutionRun], label: str, first: str | None) -> Compared:
    groups: dict[str, list[EvolutionRun]] = defaultdict(list)
    for run in sorted({run.metadata.uid: run for run in runs}.values(), key=lambda run: run.spec.random_seed):
        if label not in run.metadata.labels:
            has = ", ".join(run.metadata.labels) or "none"
            raise BadInput(f"{run.name} has no label {label!r} (it has {has}); add it, or name another with --by")
        if run.status.phase != "Succeeded" or not run.status.verdict or run.status.verdict.best_score is None:
            raise BadInput(f"{run.name} has no test score ({run.status.message}); leave it out")
        groups[run.metadata.labels[label]].append(run)
    if first and first not in groups:
        raise BadInput(f"--first: no run has {label}={first}; {did_you_mean(first, list(groups))}")
    names = list(dict.fromkeys([*filter(None, [first]), *(run.metadata.labels[label] for run in runs)]))

    tested = [_tested(run) for run in runs]
    if strays := [run.name for run, each in zip(runs, tested, strict=True) if each.keys() != tested[0].keys()]:
        raise BadInput(f"{strays[0]} and {runs[0].name} were tested on different domains; compare them apart")
    domains = [*tested[0], *[OVERALL] * (len(tested[0]) > 1)]
    rows = [_row(domain, name, groups[name], groups[names[0]]) for domain in domains for name in names]
    notes = [f"Medians over runs, on the test split. p is one-sided, for {names[0]} being ahead."]
    if any(each != tested[0] for each in tested):
        notes.append("These runs differ in their data or splitSeed, so they met different tasks.")
    if min(map(len, groups.values())) < 5:
        notes.append("With fewer than five runs in a group, an interval says little.")
    return Compared(rows, notes + [OFFLINE_NOTICE] * any(uses_offline(run.spec) for run in runs))


def _tested(run: EvolutionRun) -> dict[str, str]:
    assert run.status.prepared
    return {domain.name: domain.digest for domain in run.status.prepared.domains if domain.sizes["test"]}


def _row(domain: str, name: str, runs: list[EvolutionRun], leaders: list[EvolutionRun]) -> Row:
    def figures(group: list[EvolutionRun], pick: Callable[[Comparison], float | None]) -> list[float]:
        verdicts = [run.status.verdict for run in group if run.status.verdict]
        return [pick(next((d for d in v.domains if d.name == domain), v)) or 0 for v in verdicts]

    ours, theirs = (figures(group, lambda each: each.best_score) for group in (runs, leaders))
    seeds = [run.spec.random_seed for run in runs]
    paired = seeds == [run.spec.random_seed for run in leaders] and len(set(seeds)) == len(seeds)
    ks = {v.children if (v := run.status.verdict) and v.imp_at_k is not None else None for run in runs}
    return Row(
        domain,
        name,
        len(runs),
        median(figures(runs, lambda each: each.seed_score)),
        *median_of(ours),
        gain=median(figures(runs, lambda each: each.difference)),
        imp_at=ks.pop() if len(ks) == 1 else None,
        p=None if runs is leaders else chance_of_lead(theirs, ours, paired=paired),
        test=None if runs is leaders else "Wilcoxon" if paired else "Mann-Whitney",
        tokens=round(median(run.status.spend.tokens for run in runs)),
        usd=median(run.status.spend.usd for run in runs),
    )


def as_table(compared: Compared) -> Group:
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
