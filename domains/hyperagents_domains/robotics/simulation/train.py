"""Trains a policy with the agent's reward function. That code runs in this process, so all it writes is untrusted."""

# mypy: disable-error-code="import-not-found"
import json
import runpy
import sys
from collections import defaultdict

import torch
from safetensors.torch import save_file

from .environment import EPISODE_STEPS, Environment
from .ppo import Learner
from .settings import LOG_FILE, REWARD_FILE, WEIGHTS_FILE, Settings

LOG_LINES = 10


class Reward:
    """Calls the agent's function, checks what it returns, and keeps means for the log."""

    def __init__(self) -> None:
        self._compute = runpy.run_path(REWARD_FILE, {"torch": torch})["compute_reward"]
        self._means: dict[str, list[torch.Tensor]] = defaultdict(list)

    def __call__(self, env: Environment) -> torch.Tensor:
        returned = self._compute(env)
        if not isinstance(returned, tuple | list) or len(returned) != 3 or not isinstance(returned[1], dict):
            raise TypeError("compute_reward must return total_reward, reward_components, reward_scales")
        total, components, _ = returned
        if not isinstance(total, torch.Tensor) or total.shape != (env.num_envs,):
            raise TypeError(f"total_reward must be a tensor of shape ({env.num_envs},), one value for each robot")
        if not total.isfinite().all():
            raise ValueError("total_reward holds NaN or infinity")
        seen = {"reward": total, "forward_speed": env.base_lin_vel[:, 0], "falls": env.fallen}
        for name, values in (seen | {f"reward.{name}": values for name, values in components.items()}).items():
            self._means[name].append(torch.as_tensor(values).float().mean())
        return total.to(env.device, torch.float32) * env.dt

    def take_means(self) -> str:
        means, self._means = self._means, defaultdict(list)
        return " ".join(f"{name}={torch.stack(values).mean().item():.3g}" for name, values in means.items())


def train(settings: Settings) -> None:
    reward = Reward()  # before the slow build, so that a bad import fails at once
    env = Environment(settings)
    env.episode_length_buf.random_(EPISODE_STEPS)  # otherwise every episode would end at the same step
    learner = Learner(settings.hidden_layers, env.device)
    logged = {settings.iterations * line // LOG_LINES for line in range(1, LOG_LINES + 1)}
    with open(LOG_FILE, "w", buffering=1) as log:
        for iteration in range(1, settings.iterations + 1):
            learner.iterate(env, reward)
            if iteration in logged:
                print(f"iteration {iteration}: {reward.take_means()}", file=log)
    save_file({name: values.cpu() for name, values in learner.policy.state_dict().items()}, WEIGHTS_FILE)


if __name__ == "__main__":
    train(Settings(**json.loads(sys.argv[1])))
