"""Tells the instructions of every version of an agent's prompt from the facts of one conversation.

An instruction must not reach an agent as a fact, or every agent would be handed a prompt that it did not write.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from hyperagents_domains.traces.prompts import (
    DATE,
    FIELD,
    LIST_NUMBER,
    WORD,
    has_values,
    joined,
    key_of,
    pieces_of,
    tells_the_date,
    without_values,
)

# A sentence is filled in if at least this share of the prompts have it with other values.
LEAST_VARIED_SHARE = 0.05
# So many conversations show a version by themselves.
LEAST_CONVERSATIONS = 3
# A version is in force if this share of a period's prompts have it, and is being tried from the second share up.
IN_FORCE_SHARE, ON_TRIAL_SHARE, MOST_CHANCE = 0.8, 0.25, 0.001
USUAL_SHARE = 0.4
# A sentence with more values than this, such as a name, is filled in even if each value has a period of its own.
MOST_REVISIONS = 3
# An earlier run's prompt stands for so many conversations before the new ones.
EARLIER_CONVERSATIONS = 20


@dataclass(frozen=True)
class EarlierPrompts:
    """What an earlier run found."""

    prompt: str = ""
    instructions: Collection[str] = ()
    """The keys of the pieces of all versions."""
    facts: Collection[str] = ()
    """Its tasks' system messages."""


NONE_EARLIER = EarlierPrompts()


class Versions:
    def __init__(self, prompts: Sequence[str], earlier: EarlierPrompts = NONE_EARLIER) -> None:
        """`prompts` has each conversation's, the oldest first."""
        self._prompts = [earlier.prompt] * (EARLIER_CONVERSATIONS if earlier.prompt else 0) + list(prompts)
        self._earlier, self._own_count = earlier, len(prompts)
        texts = {prompt: frozenset(piece.strip() for piece in pieces_of(prompt)) for prompt in set(self._prompts)}
        self._texts = [texts[prompt] for prompt in self._prompts]
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, own in enumerate(self._texts):
            for text in own:
                self._places[text].append(place)
        facts = {piece.strip() for each in earlier.facts for piece in pieces_of(each)}
        self._earlier_facts = {text for text in facts if key_of(text) not in earlier.instructions}
        self._alike: dict[str, set[str]] = defaultdict(set)
        for text in self._places.keys() | self._earlier_facts:
            self._alike[_form(text)].add(text)

    @cached_property
    def instructions(self) -> set[str]:
        """The keys of the pieces that an evolving prompt replaces."""
        texts = {text for _, fixed in self._versions for text in fixed}
        dates = {key_of(text) for text in self._places if tells_the_date(text)}
        return {*map(key_of, texts), *self._earlier.instructions} - dates

    @cached_property
    def current(self) -> str:
        """The newest version that several conversations have, without the sentences that change between them."""
        if not self._versions:
            return ""
        places, fixed = max(self._versions, key=lambda each: (min(len(each[0]), LEAST_CONVERSATIONS), each[0][-1]))
        counts, texts = (
            Counter(self._prompts[place] for place in places),
            dict(zip(self._prompts, self._texts, strict=True)),
        )
        pieces = pieces_of(max(counts, key=lambda each: (len(fixed & texts[each]), counts[each], each)))
        shared = joined(pieces, [piece.strip() in fixed for piece in pieces])
        return shared if WORD.search(shared) else ""

    @cached_property
    def _versions(self) -> list[tuple[list[int], set[str]]]:
        """Each version's places among the prompts, and its instructions."""
        found = [(places, self._fixed(places)) for places in self._grouped_by(self._marks)]
        facts = {text for places, fixed in found for place in places for text in self._texts[place] - fixed}
        facts |= self._earlier_facts
        forms = set(map(_form, facts))

        def is_fact(text: str, places: Sequence[int]) -> bool:
            """A few conversations of one version may share a fact by chance."""
            if tells_the_date(text):
                return True
            if text in self._marks or key_of(text) in self._earlier.instructions:
                return False
            if len(places) == 1 and self._has_free_facts and len(self._places[text]) <= len(self._prompts) / 2:
                return True
            is_few = len(places) < 2 * LEAST_CONVERSATIONS and len(found) > 1
            is_varied = _form(text) in forms and (is_few or bool(DATE.search(text)) or self._is_earlier_form(text))
            return (text in facts and self._is_filled_in(text)) or text in self._earlier_facts or is_varied

        return [(places, {text for text in fixed if not is_fact(text, places)}) for places, fixed in found]

    def _fixed(self, places: Sequence[int]) -> set[str]:
        """The sentences that most of these prompts have, and that do not change from one to the next."""
        having = Counter(text for place in places for text in self._texts[place])
        usual = {text for text, count in having.items() if count > len(places) / 2}
        others = Counter[str]()
        for text in having.keys() - usual:
            others[without_values(text)] += having[text]
        least = LEAST_VARIED_SHARE * len(places)
        return {text for text in usual if min(others[without_values(text)], len(places) - having[text]) < least}

    @cached_property
    def _marks(self) -> frozenset[str]:
        """The sentences that tell the versions apart."""
        return frozenset(self._sure_marks if self._has_free_facts else self._sure_marks | self._at_an_end)

    @cached_property
    def _sure_marks(self) -> set[str]:
        candidates = {text for text in self._places if not self._is_filled_in(text)}
        return (
            {text for text in candidates if self._has_a_period(text)} | self._replacements(candidates) | self._shipped
        )

    @property
    def _shipped(self) -> set[str]:
        """In a successor, what all new prompts have and the earlier one lacked, unless it was a fact before."""
        is_telling = self._own_count >= LEAST_CONVERSATIONS or not any(map(self._is_free_text, self._earlier_facts))
        if not (self._earlier.prompt and self._own_count and is_telling):
            return set()
        new = frozenset.intersection(*self._texts[-self._own_count :]) - self._texts[0]
        return {text for text in new if not (self._is_earlier_form(text) or self._is_changing_date(text))}

    @cached_property
    def _at_an_end(self) -> set[str]:
        """The sentences of a version that the export only just reaches, as its first or its last."""
        count = len(self._prompts)
        return {
            text
            for text, places in self._places.items()
            if count >= LEAST_CONVERSATIONS and len(places) <= count / 2 and self._is_free_text(text)
            if places[-1] == len(places) - 1 or places[0] == count - len(places)
        }

    @cached_property
    def _has_free_facts(self) -> bool:
        """Whether conversations get text of their own, such as retrieved passages. A rare sentence is then a fact."""
        rare = {text for text, places in self._places.items() if len(places) <= len(self._prompts) / 2}
        return any(map(self._is_free_text, (rare - self._sure_marks - self._at_an_end) | self._earlier_facts))

    def _is_free_text(self, text: str) -> bool:
        return not has_values(text) and not tells_the_date(text) and len(self._alike[_form(text)]) == 1

    def _is_changing_date(self, text: str) -> bool:
        return tells_the_date(text) or bool(DATE.search(text) and len(self._alike[_form(text)]) > 1)

    def _lasts_to_the_end(self, text: str) -> bool:
        places = self._places[text]
        return len(places) >= LEAST_CONVERSATIONS and places[0] + len(places) == len(self._prompts)

    def _is_earlier_form(self, text: str) -> bool:
        return not self._alike[_form(text)].isdisjoint(self._earlier_facts)

    def _is_filled_in(self, text: str) -> bool:
        """`Reply in 2 sentences.` is not, if it took the place of `Reply in 3 sentences.` once and for all."""
        if self._is_changing_date(text) or self._is_earlier_form(text):
            return True
        alike = self._alike[_form(text)]
        if len(alike) == 1 or len({_unnumbered(each) for each in alike}) == 1:
            return False
        if all(map(self._lasts_to_the_end, alike)):  # a list of like rules or examples, to which versions add
            return False
        if len(alike) > MOST_REVISIONS or FIELD.fullmatch(text):
            return True
        periods = sorted(self._places[each] for each in alike)
        are_apart = all(before[-1] < after[0] for before, after in pairwise(periods))
        return not (are_apart and min(map(len, periods)) >= LEAST_CONVERSATIONS)

    def _has_a_period(self, text: str) -> bool:
        """Whether the sentence came or went at some time, rather than now and then."""
        places = self._places[text]
        span = places[-1] - places[0] + 1
        share, outside = len(places) / span, len(self._prompts) - span
        if len(places) < LEAST_CONVERSATIONS or not outside:
            return False
        is_no_chance = len(places) > LEAST_CONVERSATIONS and (1 - share) ** outside < MOST_CHANCE
        return share == 1 or (is_no_chance and share >= ON_TRIAL_SHARE)

    def _replacements(self, candidates: set[str]) -> set[str]:
        """The sentences that stand in place of usual ones, as when two versions run side by side."""
        usual = {text for text in candidates if len(self._places[text]) >= max(2, USUAL_SHARE * len(self._prompts))}
        found = set()
        for places in self._grouped_by(usual):
            if len(places) < 2 or not (lacking := usual - self._texts[places[0]]):
                continue
            having = Counter(text for place in places for text in self._texts[place] & candidates)
            beside = {text for own in set(self._texts) if lacking <= own for text in own}
            instead = {text for text, count in having.items() if count >= IN_FORCE_SHARE * len(places)} - beside
            # One sentence in place of another may be a fact, such as the customer's tier.
            if len(instead) > 1 or (instead and 2 * len(lacking) > len(usual)):
                found |= instead | lacking
        return found

    def _grouped_by(self, texts: Collection[str]) -> Iterable[list[int]]:
        """The places of the prompts that have the same of these sentences."""
        groups = defaultdict(list)
        for place, own in enumerate(self._texts):
            groups[own.intersection(texts)].append(place)
        return groups.values()


def _unnumbered(text: str) -> str:
    return text[found.end() :] if (found := LIST_NUMBER.match(text)) else text


def _form(text: str) -> str:
    return without_values(_unnumbered(text))
