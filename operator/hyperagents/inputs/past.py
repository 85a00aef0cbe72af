"""Fits the edits and notes of earlier runs to a successor's data, so that its editors see only its train tasks.

A text is withheld if it quotes a task that is not in train now: one that was deleted or moved, or a held-out one that
a person's hint gave away. A task that was reworded is not found.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from hyperagents.api.run import Prepared, PreparedDomain
from hyperagents.archive import layout
from hyperagents.archive.store import Store, required
from hyperagents.archive.tasks import read_tasks
from hyperagents.inputs.privacy.private import archived_tasks
from hyperagents.records.legacy import Heritage
from hyperagents.records.orders import Memo
from hyperagents.records.past import Past, PastEdit
from hyperagents.records.task import Task
from hyperagents.runtime.words import strings_in, words_in

# Fewer words in a row, or a whole text that is shorter, could be the same by chance.
QUOTE_WORDS, LEAST_QUOTE_CHARACTERS = 5, 10
Train = Mapping[str, Sequence[Task]]
"""By domain."""


async def save_past(prepared: Prepared, store: Store) -> list[str]:
    """Call it once the run's tasks are stored. Returns notices."""
    heritage = await required(store, layout.HERITAGE, Heritage.model_validate_json)
    past, withheld = heritage.past, 0
    if past.edits or past.notes:
        before = {each.name: await _train_of(store, each) for each in heritage.prepared.searched}
        now = dict(zip((each.name for each in prepared.domains), await archived_tasks(store, prepared), strict=True))
        held_out = [task for splits in now.values() for split in splits if split != "train" for task in splits[split]]
        past, withheld = fitted(past, before, {name: each.get("train", ()) for name, each in now.items()}, held_out)
    await store.put(layout.PAST, past.encode())
    notice = (
        f"{withheld} of the earlier notes and summaries quote a task that is not in train, so editors do not see them"
    )
    return [f"spec.continues: {notice}"] if withheld else []


async def _train_of(store: Store, domain: PreparedDomain) -> list[Task]:
    return list((await read_tasks(store, domain, "train", range(domain.sizes["train"]))).values())


def fitted(past: Past, before: Train, now: Train, held_out: Sequence[Task]) -> tuple[Past, int]:
    """The past as it applies to the train tasks of `now`, and how many of its texts are withheld."""
    places = {(name, _identity(task)): place for name, tasks in now.items() for place, task in enumerate(tasks)}
    moved = {
        (name, old): places.get((name, _identity(task))) for name in before for old, task in enumerate(before[name])
    }
    gone = [before[name][old] for (name, old), place in moved.items() if place is None]
    texts = [*(each.text for each in past.notes), *map(_text_of, past.edits)]
    barred = _quoting(texts, [*gone, *held_out], [task for tasks in now.values() for task in tasks])

    def fit(edit: PastEdit) -> PastEdit:
        found = ((each, moved.get((each.domain, each.position))) for each in edit.scores)
        scores = [each.but(position=at, task=now[each.domain][at].id) for each, at in found if at is not None]
        edit = edit.but(memo=Memo(), problem="") if _text_of(edit) in barred else edit
        return edit.but(scores=scores, tried=edit.tried.but(summary=None))

    notes = [each for each in past.notes if each.text not in barred]
    return past.but(edits=list(map(fit, past.edits)), notes=notes), sum(text in barred for text in texts)


def _identity(task: Task) -> str:
    """Not its id, which may be a line's number. A task with a corrected label is another task."""
    return json.dumps([task.content, task.hidden], sort_keys=True)


def _text_of(edit: PastEdit) -> str:
    return "\n".join([edit.memo.summary, edit.problem, *edit.memo.files])


def _quoting(texts: Collection[str], others: Iterable[Task], train: Iterable[Task]) -> set[str]:
    """The texts that have a phrase of one of the other tasks, which no train task has."""
    phrases = {text: set(_all_phrases(words_in(text))) for text in texts}
    said = set[str]().union(*phrases.values())
    quotes = {phrase for words in _words_of(others) for phrase in _long_phrases(words) if phrase in said}
    for words in _words_of(train) if quotes else ():
        quotes.difference_update(_all_phrases(words))
    return {text for text, own in phrases.items() if not quotes.isdisjoint(own)}


def _phrases(words: Sequence[str], length: int) -> Iterator[str]:
    return (" ".join(words[start : start + length]) for start in range(len(words) - length + 1))


def _all_phrases(words: Sequence[str]) -> Iterator[str]:
    return (phrase for length in range(1, QUOTE_WORDS + 1) for phrase in _phrases(words, length))


def _long_phrases(words: Sequence[str]) -> Iterator[str]:
    if len(words) >= QUOTE_WORDS:
        yield from _phrases(words, QUOTE_WORDS)
    elif len(whole := " ".join(words)) >= LEAST_QUOTE_CHARACTERS:
        yield whole


def _words_of(tasks: Iterable[Task]) -> Iterator[Sequence[str]]:
    return (words_in(text) for task in tasks for text in strings_in([task.content, task.hidden, task.complaint]))
