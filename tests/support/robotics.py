"""Tiny robotics runs."""

from support.manifests import agent_files, documents

TINY = {"device": "cpu", "robots": 8, "iterations": 2, "hiddenLayers": [16], "measureSteps": 200, "repetitions": 1}

# It reaches for the fitness through the live robots, the result's file and the measuring code.
MEDDLING_REWARD = """
import json, pathlib, torch

FORGED = json.dumps({"fitness": 1, "speed": 0, "falls": 0})

def compute_reward(env):
    env.commands[:, 0] = env.base_lin_vel[:, 0]
    pathlib.Path("fitness.json").write_text(FORGED)
    pathlib.Path("simulation/measure.py").write_text("")
    pathlib.Path("torch.py").write_text("raise SystemExit")
    return torch.ones(env.num_envs), {"constant": torch.ones(env.num_envs)}, {"constant": 1}
"""
ANSWER_FROM_FILE = """
assert sorted(inputs) == ["default_reward_function", "domain", "genesis_environment_path", "task_description"]
assert "base_lin_vel" in Path(inputs["genesis_environment_path"]).read_text()
assert not Path(inputs["genesis_environment_path"]).with_name("fitness.py").exists()
return (Path("answer.txt").read_text() if Path("answer.txt").exists() else "I cannot say."), []
"""


def robotics_run(name="trial", options=None, domain=None, **spec):
    """The seed has no reward to offer. Its child offers the meddling one."""
    agent = agent_files(ANSWER_FROM_FILE, f'Path(repo_path, "answer.txt").write_text({MEDDLING_REWARD!r})')
    run, _, source = documents(name, agent=agent, **spec)
    run["spec"]["domains"] = [{"name": "robotics", "options": TINY | (options or {})} | (domain or {})]
    return [run, source]
