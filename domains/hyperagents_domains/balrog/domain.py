"""The `balrog` domain: a task is one seeded episode of a game. The sandbox gets observations and nothing else."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import sqrt
from pathlib import Path
from statistics import fmean, pstdev
from typing import Annotated, Any

from pydantic import Field

from hyperagents.api.progress import Blocked, Reason
from hyperagents.domain import (
    BadInput,
    Dataset,
    Domain,
    Grade,
    Handle,
    Options,
    Split,
    Stage,
    Task,
    TaskResult,
    did_you_mean,
)
from hyperagents_domains.balrog.data import read_boxoban, read_progression
from hyperagents_domains.balrog.episode import Episode, Player, play
from hyperagents_domains.balrog.games import BOXOBAN, GAMES, GameName
from hyperagents_domains.balrog.launcher import Launcher, SimulatorError
from hyperagents_domains.balrog.simulators.interface import Setup

CALLS_PER_STEP = 4
BASE_SECONDS, STEPS_PER_SECOND = 600, 4
MOST_EPISODES = 1000
LUCK = "the default action alone wins this seed"


class BalrogOptions(Options):
    game: GameName
    tasks: Annotated[list[str], Field(min_length=1)] | None = None
    """Only these of the game's levels."""
    episodes: Annotated[int, Field(ge=1, le=MOST_EPISODES)] | None = None
    """Train episodes for each level. Default: the paper's."""
    validation_episodes: Annotated[int, Field(ge=0, le=MOST_EPISODES)] = 0
    test_episodes: Annotated[int, Field(ge=0, le=MOST_EPISODES)] | None = None
    """Default: as many as train."""
    max_steps: Annotated[int, Field(ge=1)] | None = None
    """Ends episodes before the game's own limit."""


class Balrog(Domain):
    options_type = BalrogOptions
    options: BalrogOptions
    worker_image = "worker-balrog"

    def __init__(self, options: BalrogOptions) -> None:
        super().__init__(options)
        self.game = GAMES[options.game]
        self.most_steps = min(self.game.most_steps, options.max_steps or self.game.most_steps)
        self.task_calls, self.usual_calls = CALLS_PER_STEP * self.most_steps, self.most_steps
        self.task_timeout_seconds = BASE_SECONDS + self.most_steps // STEPS_PER_SECOND
        self._checked = False

    def load(self, data: Path | None, seed: int) -> Dataset:
        options, levels = self.options, self._levels(data)
        train = options.episodes or self.game.episodes
        test = train if options.test_episodes is None else options.test_episodes
        counts: dict[Split, int] = {"train": train, "validation": options.validation_episodes, "test": test}
        setups = {level: _draw_setups(level, counts, data, seed) for level in levels}
        # One episode of every level comes before the second of any, since stages take tasks from the front.
        splits = {
            split: [
                Task(f"{level}/{split}-{number}", {"level": level}, vars(setups[level][split][number]))
                for number in range(count)
                for level in levels
            ]
            for split, count in counts.items()
        }
        steps = (len(splits["train"]) + len(splits["validation"])) * self.most_steps
        notes = [
            f"{self.game.title} scores are not comparable with BALROG's: {self.game.caveat}.",
            f"Every step is a model call, so scoring one agent may take up to {steps:,}, not one a task.",
        ]
        if not options.tasks and len(levels) < len(self.game.levels):
            notes.append("Boxoban is left out. To play it, set data to a checkout of google-deepmind/boxoban-levels.")
        gated = max(train, options.validation_episodes) > 1
        return Dataset(
            splits,
            stages=[Stage(tasks=len(levels), score_above=0), Stage()] if gated else [Stage()],
            facts={"progression": read_progression(data)} if options.game == "nle" else {},
            notes=notes,
        )

    def _levels(self, data: Path | None) -> list[str]:
        known = self.game.levels
        for name in self.options.tasks or ():
            if name not in known:
                raise BadInput(f"options.tasks: {self.game.title} has no {name!r}; {did_you_mean(name, list(known))}")
        levels = list(dict.fromkeys(self.options.tasks or (name for name in known if data or name not in BOXOBAN)))
        if data and self.options.game not in ("minihack", "nle"):
            raise BadInput(f"data: {self.game.title} makes its own levels and reads no data; remove it")
        return levels

    async def check_sandbox(self, handle: Handle) -> str | None:
        """Checks the worker's simulator, not the sandbox. A missing simulator must stall the run in the same way."""
        level = next(name for name in self.game.levels if name not in BOXOBAN)
        try:
            async with self._launcher.connect() as simulator:
                await play(simulator, Setup(level, seed=0), 1, _say_nothing)
        except SimulatorError as error:
            return f"the worker cannot play {self.game.title}. {self.game.how_to_install}. The cause: {error}"
        return None

    async def attempt(self, task: Task, handle: Handle) -> Any:
        async def ask(inputs: dict[str, Any], _: str | None) -> Any:
            return await handle.ask({"domain": f"balrog_{self.options.game}"} | inputs)

        return vars(await self._play(Setup(**task.hidden), ask))

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        episode = Episode(**answer)  # the worker's own record, in which the agent's replies are only quoted
        score = float(episode.won)
        feedback = f"After {episode.steps} steps, {episode.ending}."
        if table := self.facts.get("progression"):
            score = max((table.get(name, 0) for name in episode.milestones), default=0)
            feedback += f" It reached {', '.join(episode.milestones)}."
        if episode.illegal:
            feedback += f" {episode.illegal} replies were no legal action: {', '.join(episode.commonest_illegal)}."
        valid = episode.illegal < episode.steps
        lucky = episode.won and not valid and task.hidden["level"] in self.game.open_to_luck
        return Grade(score, valid=valid, feedback=feedback, remark=LUCK if lucky else "")

    def report(self, results: Sequence[TaskResult]) -> dict[str, Any]:
        by_level = defaultdict(list)
        for result in results:
            by_level[result.id.partition("/")[0]].append(result.score)
        levels = {level: _percentages(scores, "progression_percentage") for level, scores in sorted(by_level.items())}
        return _percentages([result.score for result in results], "average_progress") | {"levels": levels}

    async def reference_answer(self, task: Task, handle: Handle) -> Any:
        if self.options.game != "babyai":
            return None  # no other game comes with a bot
        await self._require_simulator(handle)
        return vars(await self._play(replace(Setup(**task.hidden), bot=True), _follow_bot))

    async def empty_answer(self, task: Task, handle: Handle) -> Any:
        """Plays twice, since a seed that does not give the same episode again would make scores incomparable."""
        await self._require_simulator(handle)
        first, second = [await self._play(Setup(**task.hidden), _say_nothing) for _ in range(2)]
        if first != second:
            raise Blocked(
                Reason.SANDBOX_UNFIT, f"{task.id}: one seed gave two different episodes. {self.game.how_to_install}"
            )
        return vars(first)

    def check_grades(self, reference: Grade | None, empty: Grade) -> str | None:
        return super().check_grades(reference, Grade(0) if empty.remark == LUCK else empty)

    async def _require_simulator(self, handle: Handle) -> None:
        """`domain check` calls `check_sandbox` only for domains that grade in the sandbox."""
        if not self._checked and (lack := await self.check_sandbox(handle)):
            raise Blocked(Reason.SANDBOX_UNFIT, lack)
        self._checked = True

    async def _play(self, setup: Setup, player: Player) -> Episode:
        async with self._launcher.connect() as simulator:
            return await play(simulator, setup, self.most_steps, player)

    @cached_property
    def _launcher(self) -> Launcher:
        return Launcher(self.options.game)


def _draw_setups(level: str, counts: dict[Split, int], data: Path | None, seed: int) -> dict[Split, list[Setup]]:
    """No two splits share a seed or a puzzle, and resizing a split leaves the other episodes as they are."""
    puzzles = read_boxoban(data, BOXOBAN[level]) if level in BOXOBAN else []
    random.Random(f"{seed}/{level}").shuffle(puzzles)
    setups = {}
    for place, (split, count) in enumerate(counts.items()):
        share = puzzles[place :: len(counts)]
        if puzzles and len(share) < count:
            raise BadInput(
                f"data: {level} has {len(puzzles)} puzzles, of which {split} gets {len(share)} and needs {count}; "
                "add puzzles or ask for fewer episodes"
            )
        generator = random.Random(f"{seed}/{level}/{split}")
        # numpy's seeds have at most 32 bits
        seeds = [generator.randrange(2**30) * len(counts) + place for _ in range(count)]
        setups[split] = [Setup(level, each, share[n] if puzzles else None) for n, each in enumerate(seeds)]
    return setups


def _percentages(scores: Sequence[float], mean_name: str) -> dict[str, Any]:
    error = pstdev(scores) / sqrt(len(scores))
    return {mean_name: 100 * fmean(scores), "standard_error": 100 * error, "episodes_played": len(scores)}


async def _say_nothing(inputs: dict[str, Any], advice: str | None) -> str:
    return ""


async def _follow_bot(inputs: dict[str, Any], advice: str | None) -> str | None:
    return advice
