"""Repeated runs, grouped by a label, as the paper's table."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from statistics import median

from hyperagents.api.base import BadInput, Json
from hyperagents.api.errors import did_you_mean
from hyperagents.api.run import EvolutionRun
from hyperagents.api.verdict import Comparison
from hyperagents.client.wording import OFFLINE_NOTICE, doubt, uses_offline
from hyperagents.verdict.groups import chance_of_lead, median_of

OVERALL = "overall"


@dataclass(frozen=True)
class GroupRow:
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
    """The k for which `gain` is the paper's imp@k, if there is one."""
    p: float | None
    """The p-value for the first group being ahead of this one."""
    test: str | None
    tokens: int
    usd: float


@dataclass(frozen=True)
class Compared:
    rows: list[GroupRow]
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
        if outdated := run.status.verdict.outdated:
            raise BadInput(f"{run.name} is outdated: {outdated}; run it again for a new verdict, or leave it out")
        groups[run.metadata.labels[label]].append(run)
    if first and first not in groups:
        raise BadInput(f"--first: no run has {label}={first}; {did_you_mean(first, list(groups))}")
    names = list(dict.fromkeys(run.metadata.labels[label] for run in runs))
    if first:
        names.remove(first)
        names.insert(0, first)

    tested = [_tested(run) for run in runs]
    if strays := [run.name for run, each in zip(runs, tested, strict=True) if each.keys() != tested[0].keys()]:
        raise BadInput(f"{strays[0]} and {runs[0].name} were tested on different domains; compare them apart")
    domains = list(tested[0])
    if len(domains) > 1:
        domains.append(OVERALL)
    rows = [_row(domain, name, groups[name], groups[names[0]]) for domain in domains for name in names]
    notes = [f"Medians over runs, on the test split. p is one-sided, for {names[0]} being ahead."]
    if any(each != tested[0] for each in tested):
        notes.append("These runs differ in their data or splitSeed, so they were evaluated on different tasks.")
    for name in names:
        if doubted := sum(bool(run.status.verdict and doubt(run.status.verdict)) for run in groups[name]):
            notes.append(f"{name}: in {doubted} of {len(groups[name])} runs the gain is not convincing.")
    if min(map(len, groups.values())) < 5:
        notes.append("With fewer than five runs in a group, an interval says little.")
    if any(uses_offline(run.spec) for run in runs):
        notes.append(OFFLINE_NOTICE)
    return Compared(rows, notes)


def _tested(run: EvolutionRun) -> dict[str, str]:
    assert run.status.prepared
    return {domain.name: domain.digest for domain in run.status.prepared.domains if domain.sizes["test"]}


def _row(domain: str, name: str, runs: list[EvolutionRun], leaders: list[EvolutionRun]) -> GroupRow:
    def figures(group: list[EvolutionRun], pick: Callable[[Comparison], float | None]) -> list[float]:
        verdicts = [run.status.verdict for run in group if run.status.verdict]
        return [pick(next((d for d in v.domains if d.name == domain), v)) or 0 for v in verdicts]

    ours, theirs = (figures(group, lambda each: each.best_score) for group in (runs, leaders))
    seeds = [run.spec.random_seed for run in runs]
    paired = seeds == [run.spec.random_seed for run in leaders] and len(set(seeds)) == len(seeds)
    ks = {v.children if (v := run.status.verdict) and v.imp_at_k is not None else None for run in runs}
    return GroupRow(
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
