"""Settings of the policy. The defaults are those of the `cpu` preset."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from wmloco.errors import WmlocoError
from wmloco.robot.camera import View
from wmloco.robot.motors import Drive
from wmloco.settings import Positive, Settings, Within

Method = Literal["wm-loco", "ppo"]
Width = Annotated[int, Within(2, 4096)]
Widths = tuple[Width, ...]


@dataclass(frozen=True)
class WorldModelConfig(Settings):
    memory: Width = 128  # h
    latent: Width = 32  # z
    hidden: Width = 128  # of the layers before the GRU, the prior, the posterior and the decoder
    feature: Widths = (64,)  # the layers of g(h)
    depth_decoder: Widths = ()  # hidden layers of a second decoder, of depth in metres, which teaches the state nothing

    def check(self) -> None:
        if not self.feature:
            raise WmlocoError("feature needs at least one layer")


@dataclass(frozen=True)
class PolicyConfig(Settings):
    method: Method = "wm-loco"  # "ppo" is the same policy without the world model
    drive: Drive = field(default_factory=Drive)
    view: View = field(default_factory=View)
    gait_clock: bool = True
    mirror: bool = True  # see the second half of each gait cycle as a reflection of the first
    history: Annotated[int, Within(1, 50)] = 5  # frames of proprioception, the current one included
    proprioception_encoder: Widths = (96,)
    history_encoder: Widths = (48,)
    depth_encoder: Widths = (128, 96)
    shared_layer: Annotated[int, Within(0, 4096)] = 256  # before the experts; 0 for none
    experts: Annotated[int, Within(1, 64)] = 4
    expert_layers: Widths = (48,)
    critic_layers: Widths = (256, 128)  # of a privileged critic; with none, the critic is a head on the experts
    first_std: Positive = 0.6
    world_model: WorldModelConfig = field(default_factory=WorldModelConfig)

    def check(self) -> None:
        if self.mirror and not self.gait_clock:
            raise WmlocoError("mirror needs gait_clock")
        for name in ("proprioception_encoder", "history_encoder", "depth_encoder", "expert_layers"):
            if not getattr(self, name):
                raise WmlocoError(f"{name} needs at least one layer")
