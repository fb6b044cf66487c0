"""One iteration after another: collect, update, and report what happened."""

import time
from typing import Any

import torch

from wmloco.learn.config import Config
from wmloco.learn.learner import Learner
from wmloco.learn.rollout import Collector, Rollout
from wmloco.learn.tuning import fast_products, keep_freed_memory
from wmloco.nets.policy import Policy
from wmloco.robot.motors import CONTROL_DT
from wmloco.stateful import Stateful
from wmloco.task.curriculum import Curriculum
from wmloco.task.endings import Ending
from wmloco.task.environment import Environment

_SUCCESS_DECAY = 0.95  # for each iteration, of the counts behind the success rates


class Trainer(Stateful):
    """All that a run is, apart from its files. Its `state_dict` lets the run go on exactly."""

    def __init__(self, config: Config) -> None:
        keep_freed_memory()
        self.config = config
        self.steps, self.seconds, self.diverged = 0, 0.0, 0
        self.task_since = 0  # the step count at which the environment was made
        self.generator = torch.Generator().manual_seed(config.seed)
        self.curriculum = Curriculum(config.task_at(0).curriculum, config.robots, config.seed)
        self.outcomes = torch.zeros(2, len(self.curriculum.names))  # recent successes and episodes, by terrain
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(config.seed)
            policy = Policy(config.policy)
            self.collector = self._new_collector(policy)
            privileged = self.collector.environment.privileged().flatten(self.collector.carry.mirrored)
            self.learner = Learner(policy, privileged.shape[1], config.learn, self.generator)

    @property
    def policy(self) -> Policy:
        return self.learner.policy

    @fast_products()
    def iterate(self) -> dict[str, float]:
        """One rollout and one update. Returns their figures, by TensorBoard tag."""
        self._follow_schedule(self.steps)
        config, environment = self.config, self.collector.environment
        environment.dice.randomness = config.randomness(self.steps)
        environment.reward_sum.fade(config.focus.rewards, config.focus_pay(self.steps))
        started = time.perf_counter()
        rollout = self.collector.collect(self.policy, self.config.learn.horizon)
        collected = time.perf_counter()
        losses = self.learner.update(rollout, self.steps)
        finished = time.perf_counter()
        steps = self.config.steps_per_iteration
        self.steps += steps
        self.seconds += finished - started
        return {
            **self._task_figures(rollout),
            **{f"learn/{name}": value for name, value in losses.items()},
            "time/minutes": self.seconds / 60,
            "time/steps_per_second": steps / (finished - started),
            "time/rollout_us_per_step": 1e6 * (collected - started) / steps,
            "time/update_us_per_step": 1e6 * (finished - collected) / steps,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._follow_schedule(state["task_since"])
        super().load_state_dict(state)

    def _follow_schedule(self, steps: int) -> None:
        """If the task is another by now, start new episodes in it, at the levels reached."""
        config, earlier = self.config, self.curriculum
        if (task := config.task_at(steps)) != self.collector.environment.config:
            self.task_since, self.curriculum = steps, Curriculum(task.curriculum, config.robots, config.seed)
            self.curriculum.rng = earlier.rng
            self.curriculum.inherit(earlier.terrain, earlier.level)
            self.collector = self._new_collector(self.policy)

    def _new_collector(self, policy: Policy) -> Collector:
        config = self.config
        task = config.task_at(self.task_since)
        seed = int(torch.randint(2**62, (), generator=self.generator))
        drive, view, randomness = config.policy.drive, config.policy.view, config.randomness(self.steps)
        environment = Environment(task, drive, view, self.curriculum, config.robots, seed, randomness=randomness)
        return Collector(environment, policy.initial_carry(config.robots), self.generator)

    def _task_figures(self, rollout: Rollout) -> dict[str, float]:
        reward, ending, valid, terms = rollout.transition
        steps, terrain = max(int(valid.sum()), 1), self.curriculum.terrain
        counts = torch.bincount(ending.flatten(), minlength=len(Ending)).tolist()
        self.diverged += counts[Ending.DIVERGED]
        by_robot = torch.stack([(ending == Ending.SUCCESS).sum(dim=0), (ending != Ending.NONE).sum(dim=0)]).float()
        self.outcomes = (_SUCCESS_DECAY * self.outcomes).index_add(1, terrain, by_robot)
        figures = {"task/reward_per_second": float(reward.sum()) / steps / CONTROL_DT}
        figures |= {f"endings/{cause.name.lower()}": float(counts[cause]) for cause in Ending if cause != Ending.NONE}
        for name, total in zip(
            self.collector.environment.reward_sum.names, terms.sum(dim=(0, 2)).tolist(), strict=True
        ):
            figures[f"reward/{name}"] = total / steps
        for index, name in enumerate(self.curriculum.names):
            if (terrain == index).any():
                figures[f"success/{name}"] = float(self.outcomes[0, index] / self.outcomes[1, index].clamp(min=1e-9))
                figures[f"level/{name}"] = float(self.curriculum.level[terrain == index].mean())
        return figures
