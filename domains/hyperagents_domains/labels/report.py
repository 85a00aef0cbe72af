"""What a table's user should know of an agent's answers."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from hyperagents.domain import TaskResult


def classification_report(results: Sequence[TaskResult], as_class: Callable[[Any], str]) -> dict[str, Any]:
    truth = Counter(as_class(result.expected) for result in results)
    answered = Counter(as_class(result.prediction) for result in results)
    hits = Counter(as_class(r.expected) for r in results if as_class(r.expected) == as_class(r.prediction))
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
