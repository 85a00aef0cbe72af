"""Measures a policy's fitness from its weights. No code of the agent's is in the sandbox by now."""

# mypy: disable-error-code="import-not-found"
import json
import sys
from pathlib import Path
from statistics import fmean

import torch
from safetensors.torch import load_file

from .environment import Environment
from .fitness import Fitness
from .network import Network
from .settings import FITNESS_FILE, WEIGHTS_FILE, Settings


def measure(settings: Settings) -> dict[str, float]:
    env = Environment(settings)
    policy = Network(settings.hidden_layers).to(env.device)
    policy.load_state_dict(load_file(WEIGHTS_FILE))
    fitness, speeds, falls = Fitness(settings.fitness, env), [], 0
    for _ in range(settings.measure_steps):
        actions = policy(env.observe())
        if not actions.isfinite().all():
            raise ValueError("the policy's actions hold NaN or infinity")
        env.step(actions)
        fitness.add_step(env)
        speeds.append(env.base_lin_vel[:, 0].mean().item())
        falls += int(env.fallen.sum())
        env.begin_next_step()
    return {"fitness": fitness.mean(), "speed": fmean(speeds), "falls": falls}


if __name__ == "__main__":
    with torch.no_grad():
        Path(FITNESS_FILE).write_text(json.dumps(measure(Settings(**json.loads(sys.argv[1])))))
