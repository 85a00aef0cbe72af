"""Real training in the robotics image. `make test-robotics` builds it and runs these."""

import os
import re
import subprocess

import pytest

from support.manifests import ROOT, agent_files
from support.robotics import MEDDLING_REWARD, robotics_run

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.timeout(3600)]


@pytest.fixture
def rootfs():
    if not (folder := os.environ.get("ROBOTICS_ROOTFS")):
        pytest.skip("set ROBOTICS_ROOTFS to the unpacked image sandbox-robotics")
    return folder


def test_a_tracking_reward_beats_a_zero_reward(workplace, rootfs):
    output = workplace.command("domain", "check", ROOT / "manifests/robotics-cpu.yaml", "--rootfs", rootfs)
    print(output)
    (tracking, speed), (zero, _) = re.findall(r"fitness (\S+), at a mean forward speed of (\S+)", output)
    assert float(tracking) > float(zero)
    assert float(speed) > 0.1


def test_the_check_fails_when_training_is_too_short_to_teach_anything(workplace, rootfs):
    workplace.write(robotics_run(options={"testRepetitions": 0}))
    output = workplace.command("domain", "check", "run.yaml", "--rootfs", rootfs, code=1)
    assert "raise options.robots or options.iterations" in output


def test_a_reward_cannot_touch_its_fitness(workplace, rootfs):
    objects = workplace.run(robotics_run(options={"testRepetitions": 0}), "--rootfs", rootfs)
    assert objects.scores[0] == 0
    assert 0 < objects.scores[1] < 0.7  # what standing or stumbling earns; the forgery says 1
    (result,) = workplace.results(objects.generations[1]["status"]["commit"], "train")
    assert result["prediction"] == MEDDLING_REWARD
    assert "iteration 2: reward=1 " in result["feedback"]
    assert "reward.constant=1" in result["feedback"]


@pytest.mark.parametrize(
    ("reward", "cause"),
    [
        ("import absent\ndef compute_reward(env): pass", "No module named 'absent'"),
        ("def compute_reward(env): return env.base_pos[:, 0] * torch.nan, {}, {}", "total_reward holds NaN"),
    ],
    ids=["import", "nan"],
)
def test_a_broken_reward_scores_nothing_and_says_why(workplace, rootfs, reward, cause):
    run, source = robotics_run(options={"testRepetitions": 0}, generations=0)
    objects = workplace.run([run, source | {"data": agent_files(f"return {reward!r}, []")}], "--rootfs", rootfs)
    (result,) = workplace.results(objects.generations[0]["status"]["commit"], "train")
    assert (result["score"], result["valid"]) == (0, False)
    assert cause in result["feedback"]


def test_asking_for_a_gpu_that_is_not_there_is_told(workplace, rootfs):
    workplace.write(robotics_run(options={"device": "cuda"}))
    assert "torch finds no GPU" in workplace.command("domain", "check", "run.yaml", "--rootfs", rootfs, code=3)


# Three robots stand at 0.5 m and miss their command by 0.5 m/s. One falls after 50 steps and starts again lower.
THREE_ROBOTS = """
import math, sys, types, torch
sys.modules["simulation.environment"] = types.SimpleNamespace(COMMAND_STEPS=200, Environment=None)
from simulation.fitness import Fitness

for kind, entries in {"speed": [1 / 4 / math.e, 1 / math.e, 1 / math.e], "height": [0.5 / 4, 0.5, 0.25]}.items():
    env = types.SimpleNamespace(num_envs=3, device="cpu")
    env.commands, env.base_lin_vel = torch.full((3, 3), 0.5), torch.zeros(3, 3)
    fitness = Fitness(kind, env)
    for step in range(1, 251):
        env.base_pos = torch.full((3, 3), 0.5 if step == 1 else 0.25)
        env.reset_buf = torch.tensor([step == 50, False, False])
        env.command_ended = torch.tensor([step == 250, step == 200, step == 200])
        fitness.add_step(env)
    assert math.isclose(fitness.mean(), sum(entries) / 3, rel_tol=1e-4), (kind, fitness.mean())
"""


def python_in_image(rootfs, script):
    source = ROOT / "domains/hyperagents_domains/robotics"
    code = ["--proc", "/proc", "--tmpfs", "/tmp", "--ro-bind", source, "/tmp/code"]
    sandbox = ["bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", rootfs, "/", "--dev", "/dev", *code]
    environment = {"PATH": os.environ["PATH"], "HOME": "/tmp", "OMP_NUM_THREADS": "1"}
    command = [*sandbox, "--chdir", "/tmp/code", "/opt/robotics/bin/python", "-c", script]
    subprocess.run(command, env=environment, check=True)


def test_fitness_is_a_plain_mean_over_groups_of_robots(rootfs):
    python_in_image(rootfs, THREE_ROBOTS)


# Neither the seed nor the number of robots is the one that the image was built with.
STAND_STILL = """
import os, pathlib, torch
from go2_simulator import WARM_CACHE
from simulation.environment import Environment
from simulation.fitness import Fitness
from simulation.settings import Settings

env = Environment(Settings("cpu", 7, 100, 0, [], 0, (0.2, 0.8), 10, "speed"))
fitness = Fitness("speed", env)
for _ in range(200):
    env.step(torch.zeros(100, 12))
    fitness.add_step(env)
    assert not env.fallen.any()
    env.begin_next_step()
assert 0.33 < fitness.mean() < 0.47, fitness.mean()

caches = WARM_CACHE, pathlib.Path(os.environ["XDG_CACHE_HOME"])
warm, used = ({file.name for file in cache.rglob("*.cache.txt")} for cache in caches)
assert warm and used == warm, f"{len(used - warm)} kernels were compiled again"
"""


def test_a_robot_stands_on_the_images_own_kernels(rootfs):
    python_in_image(rootfs, STAND_STILL)
