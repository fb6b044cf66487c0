"""A run's schedule: what is practised, and how boldly, at each count of steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple

from wmloco.nets.config import PolicyConfig, Widths
from wmloco.robot.camera import Row
from wmloco.settings import NonNegative, Positive, Real, Settings, Share, Within
from wmloco.task.config import TaskConfig

Steps = Annotated[int, Within(1, 10**13)]


@dataclass(frozen=True)
class Stage(Settings):
    """A stretch of a run. A pair goes from its first value to its second; after the last stage, the second stays."""

    until: Steps  # counted from the start of the run
    target_kl: tuple[Positive, Positive] = (0.03, 0.03)  # the policy's learning rate adapts to keep to this
    entropy: tuple[Positive, Positive] = (0.004, 0.004)
    randomness: tuple[Share, Share] = (0.0, 0.0)  # the share of `task.random`'s ranges that is in use
    crowd: Annotated[int, Within(1, 16)] = 1  # a factor on the robots: larger batches are faster, and less noisy
    reference: bool = False  # practise on the reference robot, in place of `task.robot`
    finish_hold: NonNegative = 0.0  # seconds, on top of the task's
    failure_penalty: NonNegative = 0.0  # on top of the task's
    by_terrain: bool = False  # normalise each terrain's advantages apart, so that high pay on one drowns no other
    rewards: dict[str, NonNegative] = field(default_factory=dict)  # factors on the task's weights
    shares: dict[str, NonNegative] = field(default_factory=dict)  # factors on the curriculum's
    floors: dict[str, Real] = field(default_factory=dict)  # in place of the curriculum's
    ceilings: dict[str, Real] = field(default_factory=dict)
    exposure: dict[str, Share] = field(default_factory=dict)
    more_rows: Row = 0  # on top of the policy's view
    depth_decoder: Widths = ()  # in place of the world model's

    def practises_as(self, other: Stage) -> bool:
        """Whether the two differ only in what can change while episodes go on."""
        eased = {name: getattr(other, name) for name in ("until", "target_kl", "entropy", "randomness")}
        return self is other or replace(self, **eased) == other

    def adapt(self, task: TaskConfig) -> TaskConfig:
        curriculum = replace(
            task.curriculum,
            shares={name: share * self.shares.get(name, 1) for name, share in task.curriculum.shares.items()},
            floors=task.curriculum.floors | self.floors,
            ceilings=task.curriculum.ceilings | self.ceilings,
            exposure=task.curriculum.exposure | self.exposure,
        )
        rewards = {name: weight * self.rewards.get(name, 1) for name, weight in task.rewards.items()}
        return replace(
            task,
            robot="reference" if self.reference else task.robot,
            finish_hold=task.finish_hold + self.finish_hold,
            failure_penalty=task.failure_penalty + self.failure_penalty,
            curriculum=curriculum,
            rewards=rewards,
        )

    def grow(self, policy: PolicyConfig) -> PolicyConfig:
        top, bottom = policy.view.rows
        view, model = replace(policy.view, rows=(top - self.more_rows, bottom)), policy.world_model
        model = replace(model, depth_decoder=self.depth_decoder or model.depth_decoder)
        return replace(policy, view=view, world_model=model)


class Point(NamedTuple):
    """Where a run is in its schedule."""

    stage: Stage
    target_kl: float
    entropy: float
    randomness: float
    settling: float  # the target KL, as a share of the run's first


def point_at(stages: Sequence[Stage], steps: int) -> Point:
    """The target KL and the entropy bonus move geometrically, and randomness linearly."""
    index = next((index for index, stage in enumerate(stages) if steps < stage.until), len(stages) - 1)
    stage, start = stages[index], stages[index - 1].until if index else 0
    done = min((steps - start) / (stage.until - start), 1.0)
    target_kl, entropy = (first * (last / first) ** done for first, last in (stage.target_kl, stage.entropy))
    first, last = stage.randomness
    randomness = last + (first - last) * (1 - done)
    return Point(stage, target_kl, entropy, randomness, target_kl / stages[0].target_kl[0])
