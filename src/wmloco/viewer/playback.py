"""One robot that a person watches and meddles with. There is no user interface here."""

import dataclasses
from pathlib import Path

import numpy as np
import torch

from wmloco.evaluation.actors import TorchActor, load_actor
from wmloco.evaluation.footfalls import Footfall, Touchdowns
from wmloco.evaluation.trials import PROTOCOL, Trial, trial_seed
from wmloco.learn.checkpoint import CHECKPOINT_NAME
from wmloco.task.endings import in_words
from wmloco.terrain.course import Course


class Playback:
    """`images` holds the latest depth image, and the world model's two versions of it if the policy has a decoder."""

    def __init__(self, policy: str | Path | None, course: Course, seed: int, timed: bool) -> None:
        self._source, self._timed = policy, timed
        self._stamp, self.actor = self._saved_at(), load_actor(policy)
        self.steering: tuple[float, float] | None = None  # a speed and a yaw rate, in place of the protocol's
        self.begin(course, seed)

    def begin(self, course: Course, seed: int) -> None:
        """A new episode, with the latest policy of a run that is still training."""
        if (stamp := self._saved_at()) != self._stamp:
            self._stamp, self.actor = stamp, load_actor(self._source)
        task = PROTOCOL if self._timed else dataclasses.replace(PROTOCOL, time_limit=1e6)
        self.course, self._trial = course, Trial(self.actor, [course], trial_seed(seed, "play"), task=task)
        self.world, self._touchdowns = self._trial.environment, Touchdowns(1)
        self.footfalls: list[Footfall] = []
        self.images: dict[str, np.ndarray] = {"depth": self.world.eyes.image[0].numpy()}
        self.expert_weights: list[float] = []

    @property
    def ended(self) -> bool:
        return not self.world.running[0]

    @property
    def outcome(self) -> str:
        return in_words(int(self.world.episodes.ending), int(self.world.episodes.age))

    def step(self) -> None:
        if self.steering:
            self.world.commands.velocity = torch.tensor([self.steering], dtype=torch.float32)
        self.images["depth"] = self.world.eyes.image[0].numpy()
        self._trial.step()
        self.footfalls += self._touchdowns.footfalls(self.world)
        if isinstance(self.actor, TorchActor):
            self._look_inside(self.actor)

    def push(self, forward: float, left: float) -> None:
        """Add to the pelvis's velocity, along and across the course."""
        self.world.physics.push(torch.tensor([[forward, left, 0.0]]))

    @torch.no_grad()
    def _look_inside(self, actor: TorchActor) -> None:
        """The prediction is the prior's: what the model expected this frame to be, before it saw it."""
        model, carry = actor.policy.world_model, actor.carry
        self.expert_weights = actor.decision.expert_weights[0].tolist()
        if model and actor.decision.glimpse:
            for name, latent in (("reconstruction", carry.latent), ("prediction", model.prior(carry.memory).mean)):
                self.images[name] = actor.policy.decode_depth(carry.memory, latent, carry.mirrored)[0].numpy()

    def _saved_at(self) -> int | None:
        path = Path(self._source or "")
        path = path / CHECKPOINT_NAME if path.is_dir() else path
        return path.stat().st_mtime_ns if self._source and path.exists() else None
