"""Reads an export into a sample of masked turns, and says what it found there."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hyperagents.api.progress import shorten
from hyperagents_domains.tables import listed
from hyperagents_domains.traces.earlier import EarlierTraces
from hyperagents_domains.traces.export import Export
from hyperagents_domains.traces.extract import Extract
from hyperagents_domains.traces.options import TracesOptions
from hyperagents_domains.traces.ratings import Feedback, Standing
from hyperagents_domains.traces.recording import Recording, Turn
from hyperagents_domains.traces.sample import STANDINGS, Sample, mark_of
from hyperagents_domains.traces.survey import Survey
from hyperagents_domains.traces.tasks import TurnReader
from hyperagents_domains.traces.tool_definitions import usable_name

KEEPS_RARE_RATINGS = "its sample keeps rare ratings, so a score is not production's rate"
# For each known turn, the most that are read to find it. Masking changes some ids, so only their times are known.
MOST_READ_AGAIN = 10


class Reading:
    """It passes over the export a second time, since the survey decides which turns are rare enough to keep."""

    def __init__(
        self,
        data: Path,
        survey: Survey,
        feedback: Feedback,
        options: TracesOptions,
        seed: int,
        earlier: EarlierTraces | None = None,
    ) -> None:
        """A successor reads its known turns again, for their ratings, beside a sample of the others."""
        self._export, self._survey, self._feedback = Export(data), survey, feedback
        self._reader, self._seen = TurnReader(survey.agent.tools.offered_in), Counter[Standing]()
        known = Sample(MOST_READ_AGAIN * max(options.sample, len(earlier.tasks) if earlier else 0), seed)
        unknown, newer = Sample(options.sample, seed), Sample(options.sample, seed)
        self._newest, self._conversations = 0.0, 0
        for recording in self._export.conversations():
            self._newest, self._conversations = max(self._newest, recording.started or 0), recording.position + 1
            for turn in filter(survey.takes, recording.turns):
                opinion, samples = feedback.opinion_of(turn), [unknown]
                self._seen[opinion.standing] += 1
                if earlier and _may_be_known(recording, turn, earlier):
                    samples = [known]
                elif earlier and not earlier.passed_over(recording.started or 0, recording.position, options.sample):
                    samples.append(newer)
                for sample in samples:
                    sample.offer(recording, turn, opinion)
        others = newer if earlier and earlier.is_overlapped_by(known.seen.total()) else unknown
        drawn, self._is_sampled = [*known.drawn(), *others.drawn()], others.seen.total() > options.sample
        self._untimed = len({each.conversation for each in drawn if not each.age[0]})
        self._turns = self._reader.read(drawn)

    def extract(self) -> Extract:
        notes, images = list(self._notes()), list(self._reader.images.values())
        name, tools = self._feedback.name, self._survey.agent.tools
        found = Extract(self._turns, images, name, bool(tools), list(self._origins()), notes, list(self._cautions()))
        read = replace(found, is_sampled=self._is_sampled, newest=self._newest, conversations_read=self._conversations)
        return replace(read, inferred_tools=list(map(usable_name, tools.inferred)))

    def _origins(self) -> Iterator[str]:
        agent = self._survey.agent
        yield from self._export.origins
        yield f"{agent.conversations:,} conversations with {agent.turns:,} turns; {len(self._turns):,} are tasks"
        if self._feedback.name:
            yield self._feedback.in_words()
        if self._seen.keys() - {"unrated"}:
            yield "turns: " + ", ".join(f"{self._seen[each]:,} {each}" for each in STANDINGS)
        if names := sorted({tool["name"] for turn in self._turns for tool in turn.tools}):
            yield f"tools, replayed from the recording: {listed(names)}"
        if count := self._reader.masker.count:
            yield f"credentials that were masked: {count:,}"

    def _notes(self) -> Iterator[str]:
        ratings = self._survey.agent.ratings
        if other_agents := self._other_agents():
            # A cut could leave a part of a credential that the masker no longer knows.
            prompts = self._reader.masker.masked([each.prompt for each in self._survey.others[:2]])
            named = " and ".join(repr(shorten(" ".join(each.split()), 50)) for each in prompts)
            such = f", such as {named}" if named else ""
            yield f"warning: {other_agents}{such}; options.agent chooses another"
        unused = [name for name in ratings.names if name != self._feedback.name]
        if not self._feedback.name and unused:
            yield f"warning: no rating is used; to use one of {listed(unused, 5)}, name it in options.feedback"
        elif not self._seen.keys() - {"unrated"}:
            fix = "if the ratings are in another file, give a folder that holds both"
            yield f"no reply was rated by a person, so none is a reference and the judge cannot be checked; {fix}"
        elif unused:
            yield f"these ratings are not used: {listed(unused, 5)}"
        if skipped := self._export.skipped + self._reader.skipped:
            yield from (f"skipped {count:,}: {reason}" for reason, count in skipped.most_common())
        if ratings.automatic:
            yield f"scores that a model or a program gave are not used: {listed(sorted(ratings.automatic), 5)}"
        if self._untimed >= len({turn.conversation for turn in self._turns}):
            yield "the export has no times, so the last conversations in the file are taken to be the newest"
        elif self._untimed:
            yield f"{self._untimed:,} conversations have no time, and are taken to be the oldest"
        if inferred := self._survey.agent.tools.inferred:
            yield f"the export defines no parameters for these tools, so their calls show them: {listed(inferred)}"

    def _cautions(self) -> Iterator[str]:
        ours, theirs = Counter(turn.standing for turn in self._turns), self._seen
        if _mix(ours) != _mix(theirs):
            yield (
                f"{KEEPS_RARE_RATINGS}: its {ours.total():,} tasks are "
                f"{_mix(ours)}, and the {theirs.total():,} recorded turns are {_mix(theirs)}"
            )
        if other_agents := self._other_agents():
            yield other_agents

    def _other_agents(self) -> str | None:
        ours, all = self._survey.agent.turns, self._survey.everyone.turns
        if ours == all:
            return None
        return (
            f"{all - ours:,} of the export's {all:,} turns are left out, since they have another agent's system prompt"
        )


def _may_be_known(recording: Recording, turn: Turn, earlier: EarlierTraces) -> bool:
    is_known = recording.id in earlier.splits and f"{recording.id}-{mark_of(turn)}" in earlier.tasks
    return is_known or earlier.may_be_masked(recording.id, recording.started)


def _mix(counts: Counter[Standing]) -> str:
    shares = {each: 100 * counts[each] / counts.total() for each in STANDINGS if counts[each]}
    return ", ".join(f"{share:.{2 if share < 10 else 3}g}% {each}" for each, share in shares.items())
