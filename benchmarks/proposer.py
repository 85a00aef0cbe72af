"""A mechanical meta model for the `offline` task model. It knows only what the request shows it, in our form or GEPA's.

For each failure that it is shown, it strikes out the keyword rules that misled, and adds a rule for the word that best
tells this label from the others among the trials that it is shown.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.api.base import Json
from hyperagents.gateway.providers.offline import KEYWORD_RULE

GEPAS_PROMPT = re.compile(r"^```\n(.*?)\n```$", re.DOTALL | re.MULTILINE)
GEPAS_TRIAL = re.compile(
    r"## Inputs\n(.*?)\n\n## Generated Outputs\n(.*?)\n\n## Feedback\nThe label is (\S+)", re.DOTALL
)
OUR_PROMPT = re.compile(r'^<file name="prompt.md">\n(.*?)</file>', re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Shown:
    words: frozenset[str]
    answer: str
    label: str


def words_of(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w{3,}", text.casefold()))


def rule(word: str, label: str) -> str:
    return f'- If the input mentions "{word}", answer: {label}'


def reply_to(messages: Sequence[Json]) -> str:
    """In a conversation, it improves its latest draft on the latest failures, and remembers the earlier trials."""
    texts = [message["content"] for message in messages]
    if drafts := OUR_PROMPT.findall("\n".join(texts)):
        shown = [_our_trials(text) for text in texts]
        new = improved(drafts[-1], shown[-1], [trial for trials in shown for trial in trials])
        return f'I changed the keyword rules.\n<file name="prompt.md">\n{new}\n</file>'
    trials = [Shown(words_of(text), answer, label) for text, answer, label in GEPAS_TRIAL.findall(texts[0])]
    return f"I changed the keyword rules.\n```\n{improved(GEPAS_PROMPT.findall(texts[0])[0], trials, trials)}\n```"


def _our_trials(text: str) -> list[Shown]:
    trials = [json.loads(line) for line in text.split("\n") if line.startswith('{"id"')]
    return [Shown(words_of(t["inputs"]["text"]), t["answer"], t.get("label", t["answer"])) for t in trials]


def improved(prompt: str, latest: Sequence[Shown], known: Sequence[Shown]) -> str:
    seen = Counter((word, trial.label) for trial in set(known) for word in trial.words)
    anywhere = Counter(word for trial in set(known) for word in trial.words)
    lines, added = prompt.strip().split("\n"), set[tuple[str, str]]()
    for trial in latest:
        if trial.answer == trial.label:
            continue
        for place, line in enumerate(lines):
            found = KEYWORD_RULE.match(line)
            has_misled = found and found[1] in trial.words and found[2] == trial.answer
            if found and has_misled and 2 * seen[found[1], found[2]] <= anywhere[found[1]]:
                lines[place] = f'- "{found[1]}" tells nothing.'
        if any((word, trial.label) in added for word in trial.words):
            continue
        used = set(re.findall(r'"(\w+)"', "\n".join(lines)))
        if telling := [word for word in trial.words - used if seen[word, trial.label] == anywhere[word]]:
            word = max(telling, key=lambda word: (anywhere[word], len(word), word))
            lines.append(rule(word, trial.label))
            added.add((word, trial.label))
    return "\n".join(lines)
