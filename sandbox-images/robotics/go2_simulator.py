"""Go2 robots on a plane, in Genesis. Every call that needs a compiled kernel is here; running the file warms them."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

WARM_CACHE = Path("/opt/robotics/cache")

# Genesis writes to its cache and the image is read-only, so each command works on a copy of its own.
if __name__ != "__main__":
    _cache = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    os.environ["XDG_CACHE_HOME"] = shutil.copytree(WARM_CACHE, _cache.name, dirs_exist_ok=True)
for variable, folder in {"NUMBA_CACHE_DIR": "numba", "MPLCONFIGDIR": "matplotlib"}.items():
    os.environ[variable] = f"{os.environ['XDG_CACHE_HOME']}/{folder}"

import genesis as gs  # noqa: E402
import torch  # noqa: E402
from genesis.utils.geom import inv_quat, quat_to_xyz, transform_by_quat  # noqa: E402

DT = 0.02
START_POSE = (0.0, 0.0, 0.42, 1.0, 0.0, 0.0, 0.0)
STANCE = {
    f"{leg}_{part}_joint": angle
    for leg, thigh in {"FR": 0.8, "FL": 0.8, "RR": 1.0, "RL": 1.0}.items()
    for part, angle in {"hip": 0.0, "thigh": thigh, "calf": -1.5}.items()
}
KP, KD = 20.0, 0.5


class Simulator:
    def __init__(self, robots: int, device: str, seed: int) -> None:
        # Genesis's seed is part of each cached kernel's key, and its physics draws nothing. So only torch's varies.
        gs.init(backend=getattr(gs, device), seed=0, logging_level="error")
        torch.manual_seed(seed)
        self._scene = gs.Scene(
            sim_options=gs.options.SimOptions(dt=DT, substeps=2),
            rigid_options=gs.options.RigidOptions(enable_self_collision=False),
            show_viewer=False,
        )
        self._scene.add_entity(gs.morphs.URDF(file="urdf/plane/plane.urdf", fixed=True))
        self._robot = self._scene.add_entity(gs.morphs.URDF(file="urdf/go2/urdf/go2.urdf", pos=START_POSE[:3]))
        self._scene.build(n_envs=robots)

        joints = [self._robot.get_joint(name) for name in STANCE]
        self._motors = [joint.dofs_idx_local[0] for joint in joints]
        self._robot.set_dofs_kp([KP] * len(joints), self._motors)
        self._robot.set_dofs_kv([KD] * len(joints), self._motors)
        self.stance = torch.tensor(list(STANCE.values()), device=gs.device)
        self._start = torch.tensor([*START_POSE, *STANCE.values()], device=gs.device)
        self._start[[joint.qs_idx_local[0] for joint in joints]] = self.stance  # Genesis orders the legs its own way
        self._down = torch.tensor([0.0, 0.0, -1.0], device=gs.device).repeat(robots, 1)

    def step(self, joint_targets: torch.Tensor) -> None:
        self._robot.control_dofs_position(joint_targets, self._motors)
        self._scene.step(update_visualizer=False)

    def reset(self, robots: torch.Tensor) -> None:
        """Stands the robots with these indices at the start, at rest."""
        self._robot.set_qpos(self._start.repeat(len(robots), 1), envs_idx=robots, zero_velocity=True)

    def read(self) -> dict[str, torch.Tensor]:
        quat = self._robot.get_quat()
        to_body = inv_quat(quat)
        return {
            "base_pos": self._robot.get_pos(),
            "base_quat": quat,
            "base_euler": quat_to_xyz(quat, rpy=True, degrees=True),
            "base_lin_vel": transform_by_quat(self._robot.get_vel(), to_body),
            "base_ang_vel": transform_by_quat(self._robot.get_ang(), to_body),
            "projected_gravity": transform_by_quat(self._down, to_body),
            "dof_pos": self._robot.get_dofs_position(self._motors),
            "dof_vel": self._robot.get_dofs_velocity(self._motors),
        }


def warm_up(device: str) -> None:
    simulator = Simulator(16, device, 0)
    for count in (16, 3, 1):
        simulator.reset(torch.arange(count))
        for _ in range(25):
            simulator.step(simulator.stance.repeat(16, 1))
            simulator.read()
    torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()  # its late imports get their bytecode too
    print("standing height:", simulator.read()["base_pos"][:, 2].mean().item())


if __name__ == "__main__":
    warm_up(sys.argv[1])
