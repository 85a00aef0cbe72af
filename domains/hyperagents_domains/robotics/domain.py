"""The `robotics` domain: the agent writes a reward, PPO trains a quadruped with it, and a fixed fitness scores that."""

import base64
import json
import math
import random
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean, stdev
from typing import Annotated, Any, Literal

from pydantic import Field

from hyperagents.api.base import Json
from hyperagents.domain import BadInput, Dataset, Domain, Grade, Handle, Options, Stage, Task, TaskResult
from hyperagents_domains.robotics import rewards, weights
from hyperagents_domains.robotics.goals import GOALS, GoalName
from hyperagents_domains.robotics.simulation.settings import FITNESS_FILE, LOG_FILE, REWARD_FILE, WEIGHTS_FILE, Settings

Program = Literal["train", "measure"]
PYTHON = "/opt/robotics/bin/python"
SIMULATION = Path(__file__).with_name("simulation")
FIRST_STAGE = 3
AGENT_SECONDS = 600
CHECK_SECONDS = 300
KEPT_CHARACTERS = 4000
STANDING_FITNESS = 0.4  # the mean of exp(-4 speed²) over the commanded speeds
LEAST_GAIN = 0.05
HAS_GPU = "import sys, torch; sys.exit(not torch.cuda.is_available())"


class RoboticsOptions(Options):
    train: GoalName = "walk"
    test: GoalName = "hop"
    repetitions: Annotated[int, Field(ge=1, le=1000)] = 6
    """Train tasks. Each asks for a reward and trains a policy of its own."""
    test_repetitions: Annotated[int, Field(ge=0, le=1000)] = 6
    device: Literal["cuda", "cpu"] = "cuda"
    robots: Annotated[int, Field(ge=2, le=65_536)] = 4096
    iterations: Annotated[int, Field(ge=1)] = 101
    hidden_layers: Annotated[list[Annotated[int, Field(ge=1, le=1024)]], Field(max_length=4)] = [512, 256, 128]
    measure_steps: Annotated[int, Field(ge=200)] = 1000
    """At least the length of one command, or a robot that never falls would have no fitness."""
    timeout_seconds: Annotated[int, Field(ge=1)] = 3600
    """For one training, and again for one measurement."""


class Robotics(Domain):
    options_type = RoboticsOptions
    options: RoboticsOptions
    grades_in_sandbox = True
    sandbox_image = "sandbox-robotics"
    concurrency = 1  # one training fills a GPU

    def __init__(self, options: RoboticsOptions) -> None:
        super().__init__(options)
        self.task_timeout_seconds = options.timeout_seconds + AGENT_SECONDS

    def load(self, data: Path | None, seed: int) -> Dataset:
        if data is not None:
            raise BadInput("data: this domain makes its own tasks; remove it")
        options = self.options
        gated = [Stage(tasks=FIRST_STAGE, score_above=0)] if options.repetitions > FIRST_STAGE else []
        return Dataset(
            {
                "train": [_task("train", options.train, n, seed) for n in range(options.repetitions)],
                "test": [_task("test", options.test, n, seed) for n in range(options.test_repetitions)],
            },
            stages=[*gated, Stage()],
        )

    async def check_sandbox(self, handle: Handle) -> str | None:
        if (await handle.run(["test", "-x", PYTHON], CHECK_SECONDS)).code != 0:
            return "it has no Genesis; use the image sandbox-robotics, which without a cluster takes --rootfs"
        if self.options.device == "cuda" and (await handle.run([PYTHON, "-c", HAS_GPU], CHECK_SECONDS)).code != 0:
            return (
                "torch finds no GPU; use the image's CUDA build with nvidia.com/gpu in the domain's "
                "sandbox.resources.limits, or set options.device to cpu"
            )
        return None

    async def attempt(self, task: Task, handle: Handle) -> Json:
        await handle.put(_simulation_files("train"))
        path = f"{handle.folder}/{SIMULATION.name}/environment.py"
        reply = await handle.ask(task.inputs | {"genesis_environment_path": path})
        try:
            return await self._train(task, rewards.extract(reply), handle)
        except rewards.BadReward as error:
            return {"reward": reply, "failure": f"Nothing was trained: {error}."}

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        answer = answer if isinstance(answer, dict) else {}
        if "failure" in answer:
            return Grade(0, valid=False, feedback=str(answer["failure"]))
        try:
            await handle.put({WEIGHTS_FILE: weights.decode(answer.get("weights"), self.options.hidden_layers)})
        except weights.BadWeights as error:
            return Grade(0, valid=False, feedback=f"The policy's weights are refused: {error}.")
        if failure := await self._simulate("measure", task, handle):
            return Grade(0, valid=False, feedback=f"Measuring {failure}")
        measured = json.loads((await handle.get([FITNESS_FILE]))[FITNESS_FILE])
        if not math.isfinite(fitness := measured["fitness"]):
            return Grade(0, valid=False, feedback="The policy made the simulation diverge.")
        summary = (
            f"fitness {fitness:.3f}, at a mean forward speed of {measured['speed']:.2f} m/s "
            f"with {measured['falls']:,} falls among {self.options.robots:,} robots"
        )
        feedback = f"Measured {summary}.\nTraining, as means for one robot and step:\n{answer.get('log', '')}"
        remark = f"the {answer['checked']} reward has {summary}" if "checked" in answer else ""
        return Grade(min(max(fitness, 0), 1), feedback=feedback, remark=remark)

    def shown(self, answer: Any) -> Any:
        return answer.get("reward") if isinstance(answer, dict) else answer

    def report(self, results: Sequence[TaskResult]) -> Json:
        scores = [result.score for result in results]
        return {"average_fitness": fmean(scores)} | ({"standard_deviation": stdev(scores)} if len(scores) > 1 else {})

    async def reference_answer(self, task: Task, handle: Handle) -> Json | None:
        if GOALS[task.hidden["goal"]].fitness != "speed":
            return None
        return await self._train(task, rewards.TRACKING, handle) | {"checked": "tracking"}

    async def empty_answer(self, task: Task, handle: Handle) -> Json:
        return await self._train(task, rewards.ZERO, handle) | {"checked": "zero"}

    def check_grades(self, reference: Grade | None, empty: Grade) -> str | None:
        """No policy gets full marks, and standing still earns some. So tracking must beat that and the zero reward."""
        for name, grade in {"tracking": reference, "zero": empty}.items():
            if grade and not grade.valid:
                return f"the {name} reward gives no policy. {grade.feedback[-500:]}"
        if reference and reference.score < max(empty.score, STANDING_FITNESS) + LEAST_GAIN:
            return (
                f"the tracking reward scores {reference.score:.3f}, which is not {LEAST_GAIN} above both the zero "
                f"reward ({empty.score:.3f}) and standing still ({STANDING_FITNESS}); "
                "raise options.robots or options.iterations"
            )
        return None

    async def _train(self, task: Task, reward: str, handle: Handle) -> Json:
        await handle.put({REWARD_FILE: reward})
        if failure := await self._simulate("train", task, handle):
            return {"reward": reward, "failure": f"Training {failure}"}
        files = await handle.get([LOG_FILE, WEIGHTS_FILE])
        return {
            "reward": reward,
            "log": files.get(LOG_FILE, b"")[-KEPT_CHARACTERS:].decode(errors="replace"),
            "weights": base64.b64encode(files.get(WEIGHTS_FILE, b"")).decode(),
        }

    async def _simulate(self, program: Program, task: Task, handle: Handle) -> str | None:
        """How the program failed, if it did."""
        options, goal = self.options, GOALS[task.hidden["goal"]]
        settings = Settings(
            device=options.device,
            seed=task.hidden["seeds"][program],
            robots=options.robots,
            iterations=options.iterations,
            hidden_layers=options.hidden_layers,
            measure_steps=options.measure_steps,
            speeds=goal.speeds,
            most_tilt_degrees=goal.most_tilt_degrees,
            fitness=goal.fitness,
        )
        await handle.put(_simulation_files(program))
        argv = [PYTHON, "-s", "-m", f"{SIMULATION.name}.{program}", json.dumps(asdict(settings))]
        # torch would start a thread for each core of the node, whatever the container's share.
        result = await handle.run(argv, options.timeout_seconds, {"OMP_NUM_THREADS": "1"})
        if result.code is None:
            return f"exceeded its limit of {options.timeout_seconds} s."
        if result.code < 0:
            return f"was killed by signal {-result.code}, perhaps for memory."
        return f"failed:\n{result.output[-KEPT_CHARACTERS:]}" if result.code else None


def _task(split: str, goal: GoalName, repetition: int, seed: int) -> Task:
    name = f"{split}-{goal}-{repetition}"
    generator = random.Random(f"{seed} {name}")
    description = f"Write a reward function that makes a Unitree Go2 quadruped learn to {GOALS[goal].description}."
    return Task(
        id=name,
        inputs={"task_description": description, "default_reward_function": rewards.DEFAULT},
        hidden={"goal": goal, "seeds": {program: generator.getrandbits(31) for program in ("train", "measure")}},
    )


def _simulation_files(program: Program) -> dict[str, bytes]:
    """The fitness code is sent only for measuring, since it would reveal the test goal to the agent."""
    names = ["__init__", "settings", "environment", "network", program, {"train": "ppo", "measure": "fitness"}[program]]
    return {f"{SIMULATION.name}/{name}.py": (SIMULATION / f"{name}.py").read_bytes() for name in names}
