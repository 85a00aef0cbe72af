"""Proximal policy optimisation, with the paper's constants."""

# mypy: disable-error-code="import-not-found"
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.distributions import Normal, kl_divergence

from .environment import Environment
from .network import Network
from .settings import ACTIONS

STEPS, EPOCHS, MINIBATCHES = 24, 5, 4
LEARNING_RATE, LEAST_RATE, MOST_RATE, TARGET_KL = 1e-3, 1e-5, 1e-2, 0.01
CLIP, GAMMA, LAMBDA, ENTROPY, MOST_GRADIENT = 0.2, 0.99, 0.95, 0.01, 1.0


class Experience(NamedTuple):
    observations: torch.Tensor
    actions: torch.Tensor
    means: torch.Tensor
    values: torch.Tensor
    advantages: torch.Tensor


class Learner:
    def __init__(self, hidden_layers: list[int], device: torch.device) -> None:
        self.policy, self._critic = Network(hidden_layers).to(device), Network(hidden_layers, 1).to(device)
        self._log_noise = torch.zeros(ACTIONS, device=device, requires_grad=True)
        self._parameters = [*self.policy.parameters(), *self._critic.parameters(), self._log_noise]
        self._optimizer = torch.optim.Adam(self._parameters, LEARNING_RATE)

    def iterate(self, env: Environment, reward_of: Callable[[Environment], torch.Tensor]) -> None:
        with torch.no_grad():
            experience, noise = self._explore(env, reward_of), self._log_noise.exp()
        centre, spread = experience.advantages.mean(), experience.advantages.std() + 1e-8
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(experience.values), device=env.device).chunk(MINIBATCHES):
                batch = Experience(*(column[rows] for column in experience))
                self._learn(batch, (batch.advantages - centre) / spread, Normal(batch.means, noise))

    def _explore(self, env: Environment, reward_of: Callable[[Environment], torch.Tensor]) -> Experience:
        steps, outcomes = [], []
        for _ in range(STEPS):
            observations = env.observe()
            means, values = self.policy(observations), self._critic(observations).flatten()
            actions = means + self._log_noise.exp() * torch.randn_like(means)
            env.step(actions)
            # A robot that only ran out of time would have gone on earning.
            rewards = reward_of(env) + GAMMA * values * (env.reset_buf & ~env.fallen)
            steps.append((observations, actions, means, values))
            outcomes.append((rewards, values, ~env.reset_buf))
            env.begin_next_step()

        next_values = self._critic(env.observe()).flatten()
        advantages = [torch.zeros_like(next_values)]
        for rewards, values, goes_on in reversed(outcomes):
            advantages.insert(0, rewards - values + GAMMA * goes_on * (next_values + LAMBDA * advantages[0]))
            next_values = values
        return Experience(*map(torch.cat, [*zip(*steps, strict=True), advantages[:-1]]))

    def _learn(self, batch: Experience, advantages: torch.Tensor, old: Normal) -> None:
        new = Normal(self.policy(batch.observations), self._log_noise.exp())
        self._adapt_rate(kl_divergence(old, new).sum(dim=1).mean().item())
        ratio = (new.log_prob(batch.actions) - old.log_prob(batch.actions)).sum(dim=1).exp()
        gain = torch.min(advantages * ratio, advantages * ratio.clamp(1 - CLIP, 1 + CLIP))
        change = self._critic(batch.observations).flatten() - batch.values
        error = torch.max((change - batch.advantages) ** 2, (change.clamp(-CLIP, CLIP) - batch.advantages) ** 2)
        self._optimizer.zero_grad()
        (error - gain - ENTROPY * new.entropy().sum(dim=1)).mean().backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, MOST_GRADIENT)
        self._optimizer.step()

    def _adapt_rate(self, divergence: float) -> None:
        (group,) = self._optimizer.param_groups
        if divergence > 2 * TARGET_KL:
            group["lr"] = max(LEAST_RATE, group["lr"] / 1.5)
        elif 0 < divergence < TARGET_KL / 2:
            group["lr"] = min(MOST_RATE, group["lr"] * 1.5)
