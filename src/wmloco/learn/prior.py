"""The motion prior: a reward for moving like the reference, and the training of the discriminator behind it."""

import numpy as np
import torch
from torch import Tensor

from wmloco.learn.config import Config
from wmloco.learn.descent import Descent
from wmloco.learn.rollout import Rollout
from wmloco.learn.team import Team
from wmloco.nets.discriminator import WINDOW, Discriminator, motion_frame
from wmloco.stateful import Stateful


class MotionPrior(Stateful):
    """The reference is saved with the run, so that a resumed one does not need the motion files."""

    def __init__(self, config: Config, device: torch.device, team: Team, saved: dict[str, Tensor] | None) -> None:
        self.config = config.prior
        frames, starts = (saved["frames"], saved["starts"]) if saved else reference_frames(config)
        self.frames, self.starts = frames.to(device), starts.to(device)
        self.discriminator = Discriminator(frames.shape[1], self.config.layers).to(device)
        groups = {"prior": list(self.discriminator.parameters())}
        self.descent = Descent(groups, "adam", config.learn.max_gradient_norm, team, self.config.weight_decay)
        self.descent.set_rates({"prior": self.config.learning_rate})
        if saved:
            self.load_state_dict(saved)

    @torch.no_grad()
    def reward(self, rollout: Rollout) -> Tensor:
        """From 0 to 1, for the window that ends with each step. (T, N)"""
        windows, judged = _windows(rollout)
        return torch.stack([self.discriminator.reward(step) for step in windows]) * judged

    def update(self, rollout: Rollout, generator: torch.Generator) -> dict[str, float]:
        config, (windows, judged) = self.config, _windows(rollout)
        count = max(round(config.share * judged.numel() / config.minibatches), 1)
        ahead, total = torch.arange(WINDOW, device=generator.device), self.frames.new_zeros(2)
        for _ in range(config.minibatches):
            step, robot, clip = (
                torch.randint(size, (count,), generator=generator, device=generator.device)
                for size in (*judged.shape, len(self.starts))
            )
            reference = self.frames[self.starts[clip, None] + ahead]
            error, slope = self.discriminator.losses(reference, windows[step, robot], judged[step, robot])
            self.descent.step(error + config.gradient_penalty * slope)
            total += torch.stack([error, slope]).detach() / config.minibatches
        return dict(zip(("prior_error", "prior_slope"), total.tolist(), strict=True))


def _windows(rollout: Rollout) -> tuple[Tensor, Tensor]:
    """(T, N, `WINDOW`, frame), and which of them count."""
    assert rollout.motion is not None
    return rollout.motion.frames.unfold(0, WINDOW, 1).mT, rollout.motion.judged


def reference_frames(config: Config) -> tuple[Tensor, Tensor]:
    """Every clip and its mirror image, end to end; and the frames at which a window can start."""
    from wmloco.motion.files import read_motions  # SciPy is slow to import
    from wmloco.motion.gaits import built_in_clips

    prior, frames, starts, count = config.prior, [], [], 0
    clips = read_motions(prior.motions, prior.csv_rate, prior.quaternion) if prior.motions else built_in_clips()
    for clip in (version for given in clips for version in (given, given.mirrored())):
        linear, angular, joints = clip.velocities()
        arrays = clip.rotation.as_quat(scalar_first=True), linear, angular, clip.joints, joints
        orientation, velocity, spin, angles, rates = (torch.from_numpy(v.astype(np.float32)) for v in arrays)
        frames.append(motion_frame(orientation, velocity, spin, angles, rates, config.policy.drive.driven))
        starts.append(count + torch.arange(len(angles) - WINDOW + 1))
        count += len(angles)
    return torch.cat(frames), torch.cat(starts)
