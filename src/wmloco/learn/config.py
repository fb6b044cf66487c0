"""Settings of a training run. The defaults are those of the `cpu` preset."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from wmloco.errors import WmlocoError, unknown
from wmloco.learn.schedules import CPU_STAGES
from wmloco.learn.stages import Point, Stage, Steps, point_at
from wmloco.nets.config import PolicyConfig, Widths
from wmloco.robot.camera import STEPS_PER_FRAME
from wmloco.settings import NonNegative, Positive, Settings, Share, Within
from wmloco.task.config import PRIOR, TaskConfig

CONFIG_VERSION = 1

Preset = Literal["cpu", "quick", "long", "paper"]
Optimiser = Literal["soap", "adam"]
Seed = Annotated[int, Within(0, 2**32 - 1)]


@dataclass(frozen=True)
class LearnConfig(Settings):
    """The joint update."""

    horizon: Annotated[int, Within(STEPS_PER_FRAME, 1000)] = 30  # steps of each robot in an iteration
    epochs: Annotated[int, Within(1, 100)] = 2
    minibatches: Annotated[int, Within(1, 1000)] = 6
    discount: Share = 0.985
    trace_decay: Share = 0.92  # λ
    clip: Positive = 0.2
    averaged_updates: Annotated[int, Within(1, 10_000)] = 25  # the span of the mean that is saved as the policy
    optimiser: Optimiser = "soap"
    learning_rate: Positive = 1e-3  # the policy's, at first
    encoder_rate_share: Positive = 0.7  # of the policy's, for the encoders that the world model shares
    critic_rate: Positive = 1e-3
    world_model_rate: Positive = 1e-3
    max_gradient_norm: Positive = 1.0
    world_model_weight: NonNegative = 0.005  # at 0, PPO trains the memory instead
    world_model_share: Annotated[float, Within(0.001, 1)] = 0.4  # of the robots, whose sequences it sees in an epoch

    def check(self) -> None:
        if self.horizon % STEPS_PER_FRAME:
            raise WmlocoError(f"horizon must be a multiple of {STEPS_PER_FRAME}, the steps in a world-model tick")


@dataclass(frozen=True)
class PriorConfig(Settings):
    """The motion prior. Its weight is that of `motion_prior`, among the task's rewards."""

    motions: tuple[str, ...] = ()  # files and folders; with none, the built-in gaits
    csv_rate: Positive = 30.0  # frames a second in CSV files, which do not store it
    quaternion: Literal["auto", "xyzw", "wxyz"] = "auto"  # the order in CSV files
    layers: Widths = (128, 64)  # of the discriminator
    learning_rate: Positive = 3e-4
    weight_decay: NonNegative = 0.01
    gradient_penalty: NonNegative = 5.0
    minibatches: Annotated[int, Within(1, 1000)] = 4  # in an iteration
    share: Annotated[float, Within(0.001, 100)] = 0.1  # of the iteration's steps, whose windows they hold in all


@dataclass(frozen=True)
class Config(Settings):
    """Everything that decides what a run learns."""

    preset: Preset = "cpu"  # the one that the other values started from
    seed: Seed = 0
    robots: Annotated[int, Within(1, 65_536)] = 512
    steps: Steps = CPU_STAGES[-1].until  # control steps, summed over robots
    stages: tuple[Stage, ...] = CPU_STAGES
    task: TaskConfig = field(default_factory=TaskConfig)
    policy: PolicyConfig = field(default_factory=PolicyConfig)
    learn: LearnConfig = field(default_factory=LearnConfig)
    prior: PriorConfig = field(default_factory=PriorConfig)

    def check(self) -> None:
        if self.robots * self.learn.horizon // STEPS_PER_FRAME < self.learn.minibatches:
            raise WmlocoError(f"{self.robots} robots are too few to fill {self.learn.minibatches} minibatches")
        ends = [stage.until for stage in self.stages]
        if not ends or ends != sorted(set(ends)):
            raise WmlocoError("stages needs at least one stage, and each one's until must be greater than the last's")
        rows = [stage.more_rows for stage in self.stages]
        if rows != sorted(rows) or rows[-1] > self.policy.view.rows[0]:
            raise WmlocoError(f"a stage's more_rows must be from the last one's to {self.policy.view.rows[0]}")
        for stage in self.stages:
            for kind, names, known in (
                ("reward term", stage.rewards, self.task.rewards),
                ("terrain", stage.shares | stage.floors | stage.ceilings | stage.exposure, self.task.curriculum.shares),
            ):
                if strays := [name for name in names if name not in known]:
                    raise unknown(f"{kind} in a stage", strays[0], known)
            stage.adapt(self.task)
        if self.prior.motions and not self.uses_prior:
            raise WmlocoError(f"motions are given, but the reward {PRIOR} has no weight")

    @property
    def uses_prior(self) -> bool:
        return any(stage.adapt(self.task).rewards.get(PRIOR) for stage in self.stages)

    def at(self, steps: int) -> Point:
        return point_at(self.stages, steps)

    def task_at(self, steps: int) -> TaskConfig:
        return self.at(steps).stage.adapt(self.task)

    def policy_at(self, steps: int) -> PolicyConfig:
        return self.at(steps).stage.grow(self.policy)

    def randomness_at(self, steps: int) -> float:
        """The most that any robot meets."""
        curriculum = self.task_at(steps).curriculum
        exposures = [curriculum.exposure.get(name, 1.0) for name, share in curriculum.shares.items() if share]
        return self.at(steps).randomness * max(exposures)

    def robots_at(self, steps: int) -> int:
        return self.robots * self.at(steps).stage.crowd

    @property
    def most_robots(self) -> int:
        """In any stage that the run will reach."""
        starts = [0, *(stage.until for stage in self.stages if stage.until < self.steps)]
        return max(map(self.robots_at, starts))
