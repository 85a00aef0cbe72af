"""Many Go2 quadrupeds on a flat floor. A reward function gets this object as `env`, after each step.

Each field is a tensor with one row for each robot. Angles are in radians unless marked.

    base_pos           (N, 3)   the torso's position in metres. It starts at a height of 0.42 and stands at about 0.3
    base_quat          (N, 4)   its orientation, as w, x, y, z
    base_euler         (N, 3)   roll, pitch and yaw, in degrees
    base_lin_vel       (N, 3)   its velocity in its own frame: forward, left, up
    base_ang_vel       (N, 3)   its angular velocity in its own frame
    projected_gravity  (N, 3)   the direction of gravity in its own frame
    commands           (N, 3)   the forward speed, sideways speed and yaw rate asked for. The last two are always 0
    dof_pos, dof_vel   (N, 12)  hip, thigh and calf of the legs FR, FL, RR and RL
    actions            (N, 12)  the policy's output: joint targets are default_dof_pos + 0.25 * actions, one step later
    last_actions       (N, 12)  those of the step before
    last_dof_vel       (N, 12)
    reset_buf          (N,)     True for a robot that has tilted too far or run out of time, and now starts again

Besides: default_dof_pos (12,), dt, num_envs and device.
"""

# mypy: disable-error-code="import-not-found"
import torch
from go2_simulator import DT, Simulator

from .settings import Settings

EPISODE_STEPS = 1000
COMMAND_STEPS = 200
ACTION_SCALE = 0.25
MOST_ACTION = 100.0


class Environment:
    base_pos: torch.Tensor
    base_quat: torch.Tensor
    base_euler: torch.Tensor
    base_lin_vel: torch.Tensor
    base_ang_vel: torch.Tensor
    projected_gravity: torch.Tensor
    dof_pos: torch.Tensor
    dof_vel: torch.Tensor

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._simulator = Simulator(settings.robots, settings.device, settings.seed)
        self.num_envs, self.dt, self.default_dof_pos = settings.robots, DT, self._simulator.stance
        self.device = self.default_dof_pos.device
        self.commands = torch.zeros(self.num_envs, 3, device=self.device)
        self._command_scale = torch.tensor([2.0, 2.0, 0.25], device=self.device)
        self.actions = torch.zeros(self.num_envs, len(self.default_dof_pos), device=self.device)
        self.last_actions, self.last_dof_vel = torch.zeros_like(self.actions), torch.zeros_like(self.actions)
        self.episode_length_buf = torch.zeros(self.num_envs, dtype=torch.long, device=self.device)
        self.reset_buf = torch.ones(self.num_envs, dtype=torch.bool, device=self.device)
        self.fallen, self.command_ended = ~self.reset_buf, ~self.reset_buf
        self.begin_next_step()

    def step(self, actions: torch.Tensor) -> None:
        """Moves the robots. Reward and fitness are taken between this and `begin_next_step`."""
        self.last_actions, self.last_dof_vel = self.actions, self.dof_vel.clone()
        self.actions = actions.clamp(-MOST_ACTION, MOST_ACTION)
        self._simulator.step(self.default_dof_pos + ACTION_SCALE * self.last_actions)
        vars(self).update(self._simulator.read())
        self.episode_length_buf += 1
        self.fallen = (self.base_euler[:, :2].abs() > self._settings.most_tilt_degrees).any(dim=1)
        self.reset_buf = self.fallen | (self.episode_length_buf >= EPISODE_STEPS)
        self.command_ended = self.episode_length_buf % COMMAND_STEPS == 0

    def begin_next_step(self) -> None:
        """Restarts the robots whose episode is over, and draws the commands that are due."""
        if self.reset_buf.any():
            self._simulator.reset(self.reset_buf.nonzero().flatten())
            vars(self).update(self._simulator.read())
            self.actions[self.reset_buf] = 0
            self.episode_length_buf[self.reset_buf] = 0
        speeds = torch.empty(self.num_envs, device=self.device).uniform_(*self._settings.speeds)
        self.commands[:, 0] = torch.where(self.reset_buf | self.command_ended, speeds, self.commands[:, 0])

    def observe(self) -> torch.Tensor:
        """The 45 numbers that the policy sees."""
        seen = [self.base_ang_vel * 0.25, self.projected_gravity, self.commands * self._command_scale]
        return torch.cat([*seen, self.dof_pos - self.default_dof_pos, self.dof_vel * 0.05, self.actions], dim=1)
