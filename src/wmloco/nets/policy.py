"""The policy: one function from sensors and a recurrent state to joint targets and the next state."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from wmloco.nets.clock import advance_phase, ease_command
from wmloco.nets.config import PolicyConfig
from wmloco.nets.experts import MixtureOfExperts
from wmloco.nets.layers import mlp
from wmloco.nets.observation import ACTION_SCALE, CUE_SIZE, Observer
from wmloco.nets.world_model import WorldModel
from wmloco.robot import g1
from wmloco.robot.camera import STEPS_PER_FRAME
from wmloco.robot.signals import Control, Sensors
from wmloco.tensors import select

MAX_ACTION = 6.0


@dataclass
class Carry:
    """All that N robots' policies remember. A new episode starts from zeros."""

    age: Tensor  # (N,): steps since the last tick of the world model
    phase: Tensor  # (N,): the gait clock
    speed: Tensor  # (N,): the commanded one, eased
    mirrored: Tensor  # (N,) bool: whether the networks see this tick reflected
    past: Tensor  # (N, history - 1, frame): earlier frames, newest first
    actions: Tensor  # (N, 5, actions): the latest actions, newest first
    memory: Tensor  # (N, h)
    latent: Tensor  # (N, z)
    context: Tensor  # (N, width): depth and g(h), as they enter the backbone until the next tick


class Glimpse(NamedTuple):
    """The inputs of one tick, as the networks saw them."""

    image: Tensor
    actions: Tensor  # since the last tick
    first: Tensor
    flipped: Tensor  # the reflection differs from the last tick's


class Decision(NamedTuple):
    """The inputs and outputs of one step, as the networks saw them."""

    frame: Tensor
    past: Tensor
    cue: Tensor
    mean: Tensor
    action: Tensor
    expert_weights: Tensor
    glimpse: Glimpse | None


class Policy(nn.Module):
    """Encoders, world model and experts. It is given `Sensors` and nothing else."""

    default_pose: Tensor
    action_scale: Tensor
    target_range: Tensor

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.config = config
        self.observer = Observer(config)
        frame, actions, pixels = self.observer.frame_size, self.observer.action_size, config.view.pixels
        proprioception, depth = config.proprioception_encoder[-1], config.depth_encoder[-1]
        self.proprioception_encoder = mlp(frame, config.proprioception_encoder, activate_last=True)
        history = config.history_encoder if config.history > 1 else ()
        self.history_encoder = mlp((config.history - 1) * frame, history, activate_last=True)
        self.depth_encoder = mlp(pixels, config.depth_encoder).append(nn.LayerNorm(depth, elementwise_affine=False))
        self.world_model, self.feature, slow = None, None, depth
        if config.method == "wm-loco":
            world, embedding = config.world_model, depth + proprioception + CUE_SIZE
            self.world_model = WorldModel(world, STEPS_PER_FRAME * actions, embedding, frame + CUE_SIZE, pixels)
            self.feature, slow = mlp(world.memory, world.feature, activate_last=True), depth + world.feature[-1]
        fast, outputs = proprioception + sum(history[-1:]) + CUE_SIZE, actions + (not config.critic_layers)
        self.backbone = MixtureOfExperts(fast, slow, config.shared_layer, config.experts, config.expert_layers, outputs)
        self.log_std = nn.Parameter(torch.full((actions,), math.log(config.first_std)))
        drive = config.drive
        constants = {
            "default_pose": g1.DEFAULT_POSE,
            "action_scale": drive.action_scale,
            "target_range": drive.target_range,
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def initial_carry(self, robots: int) -> Carry:
        memory, latent = self.world_model.sizes if self.world_model else (0, 0)
        zeros = self.log_std.new_zeros
        return Carry(
            age=zeros(robots),
            phase=zeros(robots),
            speed=zeros(robots),
            mirrored=zeros(robots, dtype=torch.bool),
            past=zeros(robots, self.config.history - 1, self.observer.frame_size),
            actions=zeros(robots, STEPS_PER_FRAME, self.observer.action_size),
            memory=zeros(robots, memory),
            latent=zeros(robots, latent),
            context=zeros(robots, self.backbone.slow.out_features),
        )

    def step(
        self, carry: Carry, sensors: Sensors[Tensor], noise: Tensor | None = None
    ) -> tuple[Control[Tensor], Carry, Decision]:
        """Act once. `noise` (N, actions) is standard normal, for exploration.

        A robot's world model ticks at its first step and at every fifth after; only then is its depth read.
        """
        observer, glimpse = self.observer, None
        if sensors.depth is not None:
            carry = Carry(**{k: select(sensors.first, torch.zeros_like(v), v) for k, v in vars(carry).items()})
        frame = observer.frame(sensors, carry.actions[:, 0])
        frames = torch.cat([frame[:, None], select(sensors.first, frame[:, None], carry.past)], dim=1)
        due, mirrored = carry.age == 0, carry.mirrored
        if self.config.mirror:
            mirrored = select(due, carry.phase >= 0.5, mirrored)
        seen = observer.reflect_frame(frames, mirrored)
        frame, past = seen[:, 0], seen[:, 1:].flatten(1)
        command = ease_command(sensors.command, carry.speed)
        cue = observer.cue(command, carry.phase, carry.age, mirrored)

        slow = carry.memory, carry.latent, carry.context
        if sensors.depth is not None:
            actions = ACTION_SCALE * observer.reflect_action(carry.actions, mirrored).flatten(1)
            glimpse = Glimpse(
                observer.image(sensors.depth, mirrored), actions, sensors.first, mirrored ^ carry.mirrored
            )
            ticked = self._tick(carry, glimpse, frame, cue)
            slow = select(due, ticked[0], slow[0]), select(due, ticked[1], slow[1]), select(due, ticked[2], slow[2])

        outputs, expert_weights = self.outputs(frame, past, cue, slow[2])
        mean = outputs[:, : observer.action_size]
        chosen = mean if noise is None else mean + self.log_std.exp() * noise
        action = observer.reflect_action(chosen, mirrored).clamp(-MAX_ACTION, MAX_ACTION)
        control = self._control(action, carry.phase, command)
        latest = torch.cat([action[:, None], carry.actions[:, :-1]], dim=1)
        age = (carry.age + 1) % STEPS_PER_FRAME
        carry = Carry(age, control.phase, command[:, 0], mirrored, frames[:, :-1], latest, *slow)
        return control, carry, Decision(frame, past, cue, mean, chosen, expert_weights, glimpse)

    def encode_depth(self, image: Tensor) -> Tensor:
        return 0.5 * self.depth_encoder(image)

    def embed(self, depth_feature: Tensor, frame: Tensor, cue: Tensor) -> Tensor:
        """e_t: what the world model's posterior is given, through the policy's own encoders."""
        return torch.cat([depth_feature, self.proprioception_encoder(frame), cue], dim=-1)

    def context(self, depth_feature: Tensor, memory: Tensor) -> Tensor:
        """The backbone's slow inputs. Of the world model, only g(h) is among them."""
        features = [depth_feature, self.feature(memory)] if self.feature else [depth_feature]
        return self.backbone.slow(torch.cat(features, dim=-1))

    def outputs(self, frame: Tensor, past: Tensor, cue: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The mean action, followed by the value if the critic is a head; and the experts' weights."""
        return self.backbone(
            torch.cat([self.proprioception_encoder(frame), self.history_encoder(past), cue], -1), context
        )

    def decode_depth(self, memory: Tensor, latent: Tensor, mirrored: Tensor) -> Tensor:
        """The depth image, in metres, that states (N, ...) of the world model stand for. (N, rows, columns)"""
        model, observer = self.world_model, self.observer
        assert model is not None
        if model.depth_decoder is None:
            return observer.depth(model.decode(memory, latent).image, mirrored)
        change = model.depth_decoder(torch.cat([memory, latent], dim=1))
        depth = observer.depth(torch.zeros_like(change), mirrored) + change.unflatten(1, self.config.view.shape)
        return select(mirrored, depth.flip(2), depth)

    def _tick(self, carry: Carry, glimpse: Glimpse, frame: Tensor, cue: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        depth_feature, memory, latent = self.encode_depth(glimpse.image), carry.memory, carry.latent
        if self.world_model:
            memory = self.world_model.remember(memory, latent, glimpse.actions, glimpse.first, glimpse.flipped)
            latent = self.world_model.posterior(memory, self.embed(depth_feature, frame, cue)).mean
        return memory, latent, self.context(depth_feature, memory)

    def _control(self, action: Tensor, phase: Tensor, command: Tensor) -> Control[Tensor]:
        driven = self.config.drive.driven
        joints, pace = action[:, :driven], torch.zeros_like(phase)
        if self.config.gait_clock:
            pace = action[:, driven]
            phase = advance_phase(phase, pace, command)
        target = self.default_pose + self.action_scale * nn.functional.pad(joints, (0, len(g1.JOINTS) - driven))
        return Control(target.clamp(self.target_range[0], self.target_range[1]), joints, pace, phase)
