"""The choice of physics back end."""

from typing import Literal, NamedTuple

import torch

from wmloco.errors import WmlocoError
from wmloco.robot.motors import Drive
from wmloco.sim.cpu import CpuPhysics
from wmloco.sim.model import Fidelity
from wmloco.sim.state import Physics


class Engine(NamedTuple):
    """What simulates the robots, and where. The task's tensors are on the same device."""

    name: Literal["mujoco", "warp"] = "mujoco"
    device: torch.device = torch.device("cpu")
    threads: int | None = None  # of MuJoCo's; by default, one for each core

    def build(self, robots: int, fidelity: Fidelity, drive: Drive) -> Physics:
        if self.name == "mujoco":
            return CpuPhysics(robots, fidelity, drive, self.threads)
        try:
            from wmloco.sim.warp import WarpPhysics
        except ModuleNotFoundError as error:
            raise WmlocoError(
                f'{error.name} is not installed; run pip install ".[gpu]", or use --physics mujoco'
            ) from None
        return WarpPhysics(robots, fidelity, drive, self.device)
