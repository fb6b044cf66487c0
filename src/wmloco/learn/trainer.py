"""One iteration after another: collect, update, and report what happened."""

import time
from typing import Any

import torch
from torch.nn.functional import one_hot

from wmloco import machine
from wmloco.learn.config import Config
from wmloco.learn.learner import Learner
from wmloco.learn.placement import Placement
from wmloco.learn.prior import MotionPrior
from wmloco.learn.rollout import Collector, Rollout
from wmloco.learn.team import Team
from wmloco.learn.tuning import fast_products, keep_freed_memory
from wmloco.nets.policy import Policy
from wmloco.robot.motors import CONTROL_DT
from wmloco.task.config import PRIOR
from wmloco.task.curriculum import Curriculum
from wmloco.task.endings import Ending
from wmloco.task.environment import Environment

_SUCCESS_DECAY = 0.95  # for each iteration, of the counts behind the success rates
_TOTALS = ("steps", "seconds", "diverged", "task_since", "latest", "outcomes")


class Trainer:
    """One rank of a run, apart from its files. Every rank must make the same calls in the same order."""

    def __init__(
        self,
        config: Config,
        placement: Placement | None = None,
        team: Team | None = None,
        state: dict[str, Any] | None = None,
    ) -> None:
        """From a `state`, on as many ranks and the same devices, the run goes on exactly. Otherwise, new episodes start
        at the levels that were reached."""
        keep_freed_memory()
        self.config, self.placement, self.team = config, placement or Placement(), team or Team()
        self.steps, self.seconds, self.diverged = 0, 0.0, 0
        self.task_since = 0  # the step count at which the environment was made
        self.latest: int | None = None  # and at which the latest iteration began
        self.outcomes = torch.zeros(2, len(config.task.curriculum.shares))  # recent successes and episodes, by terrain
        vars(self).update({name: state[name] for name in _TOTALS} if state else {})
        device = self.placement.device
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            self.policy = Policy(config.policy_at(self.task_since)).to(device)
            self._start_robots([rank["curriculum"] for rank in state["ranks"]] if state else None)
            environment = self.collector.environment
            privileged = environment.privileged().flatten(environment.running)
            self.learner = Learner(self.policy, privileged.shape[1], config.learn, self.team)
            saved = state["prior"] if state else None
            self.prior = MotionPrior(config, device, self.team, saved) if config.uses_prior else None
        if state:
            self.learner.load_state_dict(state["learner"])
        if state and state["setup"] == self._setup():
            self.curriculum.load_state_dict(state["ranks"][self.team.rank]["curriculum"])
            self.collector.load_state_dict(state["ranks"][self.team.rank]["collector"])

    @property
    def machine(self) -> str:
        device, engine, _, threads = self.placement
        gpu = f" and {torch.cuda.get_device_name(device)}" if device.type == "cuda" else ""
        workers = f"processes x threads: {self.team.size} x {engine.threads or threads}"
        return f"{machine.processor()}{gpu}; {engine.name}; {workers}"

    @fast_products()
    def iterate(self) -> dict[str, float]:
        """One rollout and one update. Returns their figures, by TensorBoard tag."""
        started = time.perf_counter()
        config = self.config
        point = config.at(self.steps)
        if not point.stage.practises_as(self._stage):
            self.task_since = self.steps
            if (shape := config.policy_at(self.steps)) != self.policy.config:
                self.learner.grow(shape, config.seed)
                self.policy = self.learner.policy
            self._start_robots([self.curriculum.state_dict()])
        self.collector.environment.dice.randomness = point.randomness
        rollout = self.collector.collect(self.policy, config.learn.horizon)
        figures = self._task_figures(rollout)
        collected = time.perf_counter()
        losses: dict[str, float] = {}
        if self.prior and rollout.motion:
            pay = self.collector.environment.config.rewards[PRIOR] * self.prior.reward(rollout)
            figures[f"reward/{PRIOR}"] = float(pay.sum() / rollout.transition.valid.sum().clamp(min=1))
            reward = rollout.transition.reward + CONTROL_DT * pay
            rollout = rollout._replace(transition=rollout.transition._replace(reward=reward))
            losses = self.prior.update(rollout, self.collector.generator)
        losses |= self.learner.update(rollout, point, self.collector.generator, self._groups)
        finished = time.perf_counter()
        steps = config.robots_at(self.steps) * config.learn.horizon
        self.latest, self.steps = self.steps, self.steps + steps
        self.seconds += finished - started
        return {
            **figures,
            **{f"learn/{name}": value for name, value in losses.items()},
            "time/minutes": self.seconds / 60,
            "time/steps_per_second": steps / (finished - started),
            "time/rollout_us_per_step": 1e6 * (collected - started) / steps,
            "time/update_us_per_step": 1e6 * (finished - collected) / steps,
        }

    def state_dict(self) -> dict[str, Any]:
        """Complete on the leader."""
        ranks = self.team.gather({"curriculum": self.curriculum.state_dict(), "collector": self.collector.state_dict()})
        totals = {name: getattr(self, name) for name in _TOTALS}
        shared = {"learner": self.learner.state_dict(), "prior": self.prior.state_dict() if self.prior else None}
        return totals | shared | {"setup": self._setup(), "ranks": ranks}

    def _setup(self) -> str:
        return f"{self.team.size} {self.placement.device.type} {self.placement.engine.name}"

    def _start_robots(self, earlier: list[dict[str, Any]] | None = None) -> None:
        """New episodes in today's task, at the levels of the `earlier` curricula's states."""
        config = self.config
        self._stage = config.at(self.task_since).stage
        task, robots = config.task_at(self.task_since), config.robots_at(self.task_since)
        self.robots = len(range(self.team.rank, robots, self.team.size))  # this rank's
        self.curriculum = Curriculum(task.curriculum, self.robots, (config.seed, self.team.rank, self.steps))
        if earlier:
            self.curriculum.inherit(*(torch.cat([state[name] for state in earlier]) for name in ("terrain", "level")))
        terrains = one_hot(self.curriculum.terrain, len(self.curriculum.names)).float()
        self._groups = terrains.to(self.placement.device) if self._stage.by_terrain else None
        world_seed, action_seed = self.curriculum.rng.integers(2**62, size=2).tolist()
        environment = Environment(
            task,
            config.policy.drive,
            self.policy.config.view,
            self.curriculum,
            self.robots,
            world_seed,
            randomness=config.at(self.steps).randomness,
            engine=self.placement.engine,
            exposure=self.curriculum.exposure,
        )
        generator = torch.Generator(self.placement.device).manual_seed(action_seed)
        carry = self.policy.initial_carry(self.robots)
        self.collector = Collector(environment, carry, generator, watch=bool(task.rewards.get(PRIOR)))

    def _task_figures(self, rollout: Rollout) -> dict[str, float]:
        """Over all ranks' robots."""
        reward, ending, valid, terms = (values.cpu() for values in rollout.transition)
        curriculum, ended = self.curriculum, [ending == Ending.SUCCESS, ending != Ending.NONE]
        by_robot = torch.stack([*(mask.sum(dim=0) for mask in ended), curriculum.level, torch.ones(self.robots)])
        sums = [
            torch.zeros(4, len(curriculum.names)).index_add(1, curriculum.terrain, by_robot).flatten(),
            torch.bincount(ending.flatten(), minlength=len(Ending)),
            terms.sum(dim=(0, 2)),
            torch.stack([reward.sum(), valid.sum()]),
        ]
        by_terrain, counts, by_term, (earned, steps) = self.team.total(torch.cat(sums)).split([len(s) for s in sums])
        by_terrain, steps = by_terrain.view(4, -1), steps.clamp(min=1)
        self.diverged += int(counts[Ending.DIVERGED])
        self.outcomes = _SUCCESS_DECAY * self.outcomes + by_terrain[:2]
        figures = {"task/reward_per_second": earned / steps / CONTROL_DT}
        figures |= {f"endings/{cause.name.lower()}": counts[cause] for cause in Ending if cause != Ending.NONE}
        names = self.collector.environment.reward_sum.names
        figures |= {f"reward/{name}": total / steps for name, total in zip(names, by_term, strict=True)}
        for index, name in enumerate(curriculum.names):
            if by_terrain[3, index]:
                figures[f"success/{name}"] = self.outcomes[0, index] / self.outcomes[1, index].clamp(min=1e-9)
                figures[f"level/{name}"] = by_terrain[2, index] / by_terrain[3, index]
        return {tag: float(value) for tag, value in figures.items()}
