"""Tells traces from a file of chats whose replies are class labels."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from hyperagents.domain import BadInput
from hyperagents_domains.labels.scorers import normal
from hyperagents_domains.labels.splits import MOST_CLASSES, are_classes
from hyperagents_domains.traces.export import Export, format_of, is_fine_tuning_file
from hyperagents_domains.traces.formats.messages import text_of

LONGEST_CLASS_WORDS = 5


def are_traces(data: Path) -> bool:
    return format_of(data) is not None and not (is_fine_tuning_file(data) and _replies_are_classes(data))


def _replies_are_classes(data: Path) -> bool:
    replies: Counter[str] = Counter()
    with suppress(BadInput):  # the domain that reads it will report the fault
        for recording in Export(data).conversations():
            last = recording.turns[-1].reply
            replies[reply := normal(" ".join(map(text_of, last.messages)))] += 1
            is_class = len(reply.split()) <= LONGEST_CLASS_WORDS and len(replies) <= MOST_CLASSES
            if last.tool_calls or not is_class or any(turn.ratings for turn in recording.turns):
                return False
    return bool(replies) and are_classes(replies)
