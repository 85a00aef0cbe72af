"""The paper's fitness: a mean over periods, each of which ends with a new command or a reset."""

# mypy: disable-error-code="import-not-found"
from statistics import fmean

import torch

from .environment import COMMAND_STEPS, Environment


class Fitness:
    def __init__(self, kind: str, env: Environment) -> None:
        self._kind = kind
        self._sums, self._highest = torch.zeros(2, env.num_envs, device=env.device)
        self._entries: list[float] = []

    def add_step(self, env: Environment) -> None:
        if self._kind == "height":
            self._highest = torch.maximum(self._highest, env.base_pos[:, 2])
            self._sums += self._highest
            self._highest[env.reset_buf] = 0
        else:
            self._sums += torch.exp(-4 * (env.commands[:, 0] - env.base_lin_vel[:, 0]) ** 2)
        # Each group gets one entry, however few robots it has, and a period cut short counts as a whole one.
        for ended in (env.reset_buf, env.command_ended & ~env.reset_buf):
            if ended.any():
                self._entries.append(self._sums[ended].mean().item() / COMMAND_STEPS)
                self._sums[ended] = 0

    def mean(self) -> float:
        return fmean(self._entries)
