"""The `offline` model as a judge. It compares words, and understands none.

It checks what a rubric spells out: `says "X"`, `never says "X"`, and `at most N words`. With a reference, most of the
reference's words must be in the answer. With neither, an answer must not decline, and must take up a word of the task.
"""

import re
from collections.abc import Iterator

from hyperagents.gateway.providers.offline_conversation import words_of

REQUEST = re.compile(
    r"(?:Decide whether an answer to a task is right|Mark an answer to a task from (?P<worst>-?\d+) \(worst\) to "
    r"(?P<best>-?\d+) \(best\))\. (?P<rubric>.*?)\n\nThe (?:task|conversation so far)[^\n]*\n(?P<task>.*?)"
    r"(?:\n\nThe reference answer[^\n]*\n(?P<references>.*?))?"
    r"(?:\n\nWhat the agent did[^\n]*\n(?P<line>--- \w+ ---)\n(?P<steps>.*?)\n(?P=line))?"
    r"(?:\n\nThe agent has not replied[^\n]*)?"
    r"\n\nThe answer to judge[^\n]*\n(?P<fence>=== \w+ ===)\n(?P<answer>.*)\n(?P=fence)\n",
    re.DOTALL,
)
QUOTED = re.compile(r'\b(never |not |n\'t )?(?:says?|mentions?|includes?|contains?) "([^"]+)"', re.IGNORECASE)
MOST_WORDS = re.compile(r"\b(?:at most|no more than|up to|under) (\d{1,6}) words", re.IGNORECASE)
DECLINES = re.compile(r"^unknown$|\b(?:cannot|can't|unable to|do not know|don't know|no idea|no rule)\b", re.IGNORECASE)
SMALL_WORDS = words_of("the and for you your are was can with that this have has what how our user assistant not from")
LEAST_SHARED = 0.6
# Beyond this many times the reference's words, an answer could hold those by listing everything.
MOST_LENGTH = 3


def as_judge(prompt: str) -> str | None:
    """None unless it is asked to grade an answer."""
    if not (asked := REQUEST.match(prompt)):
        return None
    faults = list(_faults(asked))
    marks = (asked["worst"], asked["best"]) if asked["best"] else ("INCORRECT", "CORRECT")
    return f"{' '.join(faults) or 'It passes my checks of its words.'}\n{marks[not faults]}"


def _faults(asked: re.Match[str]) -> Iterator[str]:
    answer, rubric = asked["answer"], asked["rubric"]
    said, checks = words_of(answer) - SMALL_WORDS, QUOTED.findall(rubric)
    for is_forbidden, phrase in checks:
        if (phrase.casefold() in answer.casefold()) == bool(is_forbidden):
            yield f'It should {"not " if is_forbidden else ""}say "{phrase}".'
    if (most := MOST_WORDS.search(rubric)) and len(answer.split()) > int(most[1]):
        yield f"It has more than {most[1]} words."
    if asked["references"]:
        if not any(_agrees(answer, each) for each in asked["references"].split("\nOr, as good: ")):
            yield "Its words are not those of the reference."
    elif DECLINES.search(answer):
        yield "It declines to answer."
    elif all(is_forbidden for is_forbidden, _ in checks) and said.isdisjoint(
        words_of(f"{asked['task']} {asked['steps']}")
    ):
        yield "It takes up no word of the task."


def _agrees(answer: str, reference: str) -> bool:
    said, wanted = (set(re.findall(r"\w+", text.casefold())) for text in (answer, reference))
    wanted = wanted - SMALL_WORDS or wanted
    return len(said & wanted) >= LEAST_SHARED * len(wanted) and len(said) <= MOST_LENGTH * max(len(wanted), 5)
