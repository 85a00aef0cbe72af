"""What a table's user should know: of the data beforehand, and of an agent's answers afterwards."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from hyperagents.domain import Split, Task, TaskResult
from hyperagents_domains.labels.scorers import normal

FEW_TEST_TASKS = 30


def classification_report(results: Sequence[TaskResult]) -> dict[str, Any]:
    truth = Counter(normal(result.expected) for result in results)
    answered = Counter(normal(result.prediction) for result in results)
    hits = Counter(normal(r.expected) for r in results if normal(r.expected) == normal(r.prediction))
    commonest, count = max(sorted(truth.items()), key=lambda pair: pair[1])
    per_label = {
        label: {
            "precision": hits[label] / answered[label] if answered[label] else 0,
            "recall": hits[label] / truth[label],
            "correct": hits[label],
            "total": truth[label],
        }
        for label in sorted(truth)
    }
    return {
        "commonest_label": commonest,
        "commonest_label_score": count / len(results),
        "accuracy_by_ground_truth": per_label,
    }


def data_notes(splits: Mapping[Split, Sequence[Task]], labels: Counter[str]) -> list[str]:
    notes = [
        f"always answering {label!r:.60} would score {n / labels.total():.2f}" for label, n in labels.most_common(1)
    ]
    homes: dict[tuple[str, ...], dict[Split, str]] = defaultdict(dict)
    for split, tasks in splits.items():
        for task in tasks:
            homes[tuple(task.inputs.values())].setdefault(split, task.id)
    if shared := [" and ".join(ids.values()) for ids in homes.values() if len(ids) > 1]:
        notes.append(f"{len(shared)} inputs are in more than one split, which flatters scores (as rows {shared[0]})")
    if blank := [task.id for tasks in splits.values() for task in tasks if not any(task.inputs.values())]:
        notes.append(f"{len(blank)} rows have a label but no input (as row {blank[0]})")
    spellings = defaultdict(list)
    for label in labels:
        spellings[re.sub(r"\s+|\.$", "", unicodedata.normalize("NFKC", label))].append(label)
    if alike := next((each for each in spellings.values() if len(each) > 1), None):
        notes.append(f"the labels {alike[0]!r:.60} and {alike[1]!r:.60} look alike, but count as different")
    if 0 < len(splits["test"]) < FEW_TEST_TASKS:
        notes.append(f"with {len(splits['test'])} test tasks, only a very large gain can be told from chance")
    return notes
