"""Notes about a table for its user. The most serious come first, since the status keeps only a few."""

import random
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from hyperagents.domain import Split, Task, fingerprint
from hyperagents.records.media import in_words
from hyperagents_domains.labels.cells import SAMPLE, are_lists, result_mark
from hyperagents_domains.labels.options import LabelsOptions
from hyperagents_domains.labels.scorers import as_object, normal, number
from hyperagents_domains.labels.splits import label_of, right_answers

FEW_TEST_TASKS = 30
REPLY_NAMES = ("output", "outputs", "response", "completion", "reply")
RATING_NAME = re.compile(r"thumb|feedback|rating|vote|^scores?$", re.IGNORECASE)
Splits = Mapping[Split, Sequence[Task]]


def leak_notes(tasks: Sequence[Task]) -> Iterator[str]:
    for column, how in leaks(tasks).items():
        yield f"warning: the input {column!r:.60} {how}, so an agent can copy it; leave it out of options.inputs"


def rating_notes(columns: Iterable[str], options: LabelsOptions) -> Iterator[str]:
    """A flattened log looks like a table whose right answers are the agent's replies."""
    ratings = [name for name in columns if RATING_NAME.search(name)]
    if ratings and options.label.casefold() in REPLY_NAMES:
        yield (
            f"warning: {ratings[0]!r:.40} seems to rate {options.label!r}, and a rejected reply is taken as right; "
            "keep only the approved rows, or use a rubric with options.ratedAnswer and options.rating"
        )


def leaks(tasks: Sequence[Task]) -> dict[str, str]:
    """The input columns that give the label away, and how."""
    sample = random.Random(0).sample(tasks, min(SAMPLE, len(tasks)))
    labels, found = [label_of(task) for task in sample], {}
    # A list of choices contains the label too, but it also contains other rows' labels.
    rivals = [next((other for other in labels[n:] + labels[:n] if other != own), None) for n, own in enumerate(labels)]
    for column in sample[0].inputs if len(set(labels)) > 1 else ():
        cells = [normal(in_words({column: task.inputs[column]})[column]) for task in sample]
        holding = sum(
            holds(cell, own) and (cell == own or not holds(cell, rival or ""))
            for cell, own, rival in zip(cells, labels, rivals, strict=True)
        )
        is_renaming = len(set(cells)) == len(set(labels)) == len(set(zip(cells, labels, strict=True)))
        if holding > len(sample) / 2:
            found[column] = f"holds the label in {holding / len(sample):.0%} of {len(sample)} rows tried"
        elif is_renaming and len(sample[0].inputs) > 1 and len(sample) >= max(20, 2 * len(set(labels))):
            found[column] = "is the label under other names"
    return found


def holds(cell: str, label: str) -> bool:
    return label in cell and bool(re.search(rf"(?<!\w){re.escape(label)}(?!\w)", cell))


def option_hints(tasks: Sequence[Task], options: LabelsOptions, *, has_classes: bool) -> Iterator[str]:
    """Options that the labels seem to call for."""
    labels = [label for task in tasks for label in right_answers(task)]
    if options.scorer == "judge":
        scale = re.search(r"\b(\d+) ?(?:to|-|\N{EN DASH}) ?(\d+)\b|\bout of (\d+)", options.rubric or "")
        if scale and not options.scale:
            yield f"if the rubric gives marks, set options.scale: [{scale[1] or 0}, {scale[2] or scale[3]}]"
    elif options.scorer == "exact" and not options.extract and (mark := result_mark(labels)):
        yield f"warning: the labels look like worked solutions; to take just the result, set options.extract: '{mark}'"
    elif options.scorer == "exact" and all(map(as_object, labels[:SAMPLE])):
        yield "the labels are JSON objects; for credit for each field, set options.scorer: fields"
    elif options.scorer == "exact" and not has_classes and all(number(label) is not None for label in labels):
        yield "the labels are numbers, but are compared as text; to compare their values, set options.scorer: numeric"
    if options.scorer != "fields" and not options.alternatives and are_lists(labels):
        yield "warning: some labels are lists; if any one of a list is right, set options.alternatives: true"
    if options.scorer == "numeric" and (label := next((label for label in labels if "," in label), None)):
        yield f"commas in labels are read as separating thousands, as in {label:.60}"
    if options.scorer == "exact" and not options.case_sensitive and (alike := _alike(labels, str.casefold)):
        yield f"the labels {alike} count as one; to tell them apart, set options.caseSensitive: true"


def data_notes(splits: Splits, labels: Counter[str]) -> Iterator[str]:
    if shared := _shared((fingerprint(task), split, task) for split, task in _each(splits)):
        yield f"{len(shared)} inputs are in more than one split, which flatters scores (as rows {shared[0]})"
    if shared := _shared((task.group, split, task) for split, task in _each(splits) if task.group):
        yield f"{len(shared)} groups are in more than one split, which flatters scores (as rows {shared[0]})"
    if not splits["test"]:
        yield "there is no test split, so there will be no verdict"
    elif len(splits["test"]) < FEW_TEST_TASKS:
        yield f"with {len(splits['test'])} test tasks, only a very large gain can be told from chance"
    for label, count in labels.most_common(1):
        yield f"always answering {label!r:.60} would score {count / labels.total():.2f}"
    if blank := [task.id for _, task in _each(splits) if not any(task.content.values())]:
        yield f"{len(blank)} rows have a label but no input (as row {blank[0]})"
    if alike := _alike(labels, lambda label: re.sub(r"\s+|\.$", "", unicodedata.normalize("NFKC", label))):
        yield f"the labels {alike} look alike, but count as different"


def _each(splits: Splits) -> Iterator[tuple[Split, Task]]:
    return ((split, task) for split, tasks in splits.items() for task in tasks)


def _shared(keyed: Iterable[tuple[object, Split, Task]]) -> list[str]:
    """For each key that is in several splits, the id of one of its rows in each split."""
    homes: dict[object, dict[Split, str]] = defaultdict(dict)
    for key, split, task in keyed:
        homes[key].setdefault(split, task.id)
    return [" and ".join(ids.values()) for ids in homes.values() if len(ids) > 1]


def _alike(labels: Iterable[str], fold: Callable[[str], str]) -> str | None:
    """Names two different labels that become equal after `fold`, if there are any."""
    first_of: dict[str, str] = {}
    for label in labels:
        if (first := first_of.setdefault(fold(label), label)) != label:
            return f"{first!r:.60} and {label!r:.60}"
    return None
