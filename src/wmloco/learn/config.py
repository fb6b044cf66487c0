"""Settings of a training run. The defaults are those of the `cpu` preset."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from wmloco.errors import WmlocoError
from wmloco.nets.config import PolicyConfig
from wmloco.robot.camera import STEPS_PER_FRAME
from wmloco.settings import NonNegative, Positive, Settings, Share, Within
from wmloco.task.config import TaskConfig

CONFIG_VERSION = 1

Steps = Annotated[int, Within(1, 10**13)]
Count = Annotated[int, Within(0, 10**13)]
Preset = Literal["cpu", "paper"]
Seed = Annotated[int, Within(0, 2**32 - 1)]


@dataclass(frozen=True)
class LearnConfig(Settings):
    """The joint update. A pair of values decays from the first to the second over the second half of `anneal_steps`."""

    horizon: Annotated[int, Within(STEPS_PER_FRAME, 1000)] = 30  # steps of each robot in an iteration
    epochs: Annotated[int, Within(1, 100)] = 2
    minibatches: Annotated[int, Within(1, 1000)] = 6
    discount: Share = 0.985
    trace_decay: Share = 0.92  # λ
    clip: Positive = 0.2
    entropy: tuple[Positive, Positive] = (0.004, 0.0005)
    target_kl: tuple[Positive, Positive] = (0.03, 0.004)  # the policy's learning rate adapts to keep to this
    anneal_steps: Steps = 46_000_000
    optimiser: Literal["soap", "adam"] = "soap"
    learning_rate: Positive = 1e-3  # the policy's, at first
    encoder_rate_share: Positive = 0.7  # of the policy's, for the encoders that the world model shares
    critic_rate: Positive = 1e-3
    world_model_rate: Positive = 1e-3
    max_gradient_norm: Positive = 1.0
    world_model_weight: NonNegative = 0.005
    world_model_share: Annotated[float, Within(0.001, 1)] = 0.4  # of the robots, whose sequences it sees in an epoch

    def annealed(self, pair: tuple[float, float], steps: int) -> float:
        return pair[0] * (pair[1] / pair[0]) ** min(max(2 * steps / self.anneal_steps - 1, 0.0), 1.0)

    def check(self) -> None:
        if self.horizon % STEPS_PER_FRAME:
            raise WmlocoError(f"horizon must be a multiple of {STEPS_PER_FRAME}, the steps in a world-model tick")


@dataclass(frozen=True)
class FocusConfig(Settings):
    """A spell in which the effort goes to leaping, once the other terrains are near their top levels."""

    after: Count = 15_650_000  # steps
    until: Count = 28_330_000
    shares: dict[str, Positive] = field(default_factory=lambda: {"gap": 2.5})  # factors on the curriculum's
    later_shares: dict[str, Positive] = field(default_factory=lambda: {"gap": 1.9, "stones": 1.6})  # after the spell
    rewards: tuple[str, ...] = ("run_up", "leap")  # terms that are not paid before it
    fade: Positive = 0.15  # they decay toward this share as `learn` anneals, and drop to it after the spell


@dataclass(frozen=True)
class Config(Settings):
    """Everything that decides what a run learns."""

    preset: Preset = "cpu"  # the one that the other values started from
    seed: Seed = 0
    robots: Annotated[int, Within(1, 65_536)] = 512
    steps: Steps = 46_000_000  # control steps, summed over robots
    reference_after: Count = 44_500_000  # steps, after which the reference robot is used
    randomise_between: tuple[Count, Count] = (46_000_000, 70_000_000)  # steps, over which `task.random` fades in
    focus: FocusConfig = field(default_factory=FocusConfig)
    task: TaskConfig = field(default_factory=TaskConfig)
    policy: PolicyConfig = field(default_factory=PolicyConfig)
    learn: LearnConfig = field(default_factory=LearnConfig)

    def check(self) -> None:
        if self.robots * self.learn.horizon // STEPS_PER_FRAME < self.learn.minibatches:
            raise WmlocoError(f"{self.robots} robots are too few to fill {self.learn.minibatches} minibatches")

    def task_at(self, steps: int) -> TaskConfig:
        """The task as it is `steps` into the run."""
        task, focus = self.task, self.focus
        if steps >= self.reference_after:
            task = replace(task, robot="reference")
        if steps < focus.after:
            return replace(task, rewards={k: weight * (k not in focus.rewards) for k, weight in task.rewards.items()})
        factors = focus.shares if steps < focus.until else focus.later_shares
        shares = {name: share * factors.get(name, 1) for name, share in task.curriculum.shares.items()}
        return replace(task, curriculum=replace(task.curriculum, shares=shares))

    def focus_pay(self, steps: int) -> float:
        """The share of their weights at which `focus.rewards` are paid. In the end, a safe landing is what counts."""
        return self.learn.annealed((1, self.focus.fade), steps) if steps < self.focus.until else self.focus.fade

    def randomness(self, steps: int) -> float:
        """The share of `task.random`'s ranges that is in use, `steps` into the run."""
        start, end = self.randomise_between
        return 1.0 if steps >= end else max(steps - start, 0) / max(end - start, 1)

    @property
    def steps_per_iteration(self) -> int:
        return self.robots * self.learn.horizon
