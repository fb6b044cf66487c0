"""The starting points for a run's config, and how a file and options change them."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from wmloco.errors import WmlocoError
from wmloco.files import about
from wmloco.learn.config import CONFIG_VERSION, Config, LearnConfig, PriorConfig
from wmloco.learn.schedules import LONG_STAGES, QUICK_STAGES
from wmloco.learn.stages import Stage
from wmloco.nets.config import PolicyConfig, WorldModelConfig
from wmloco.robot.camera import View
from wmloco.robot.motors import Drive
from wmloco.settings import lower_keys, override
from wmloco.task.config import CPU_WEIGHTS, PRIOR, SHARES, CurriculumConfig, TaskConfig
from wmloco.toml import read_toml

PAPER_WEIGHTS = {
    "linear_tracking": 3.0,
    "yaw_tracking": 3.0,
    "heading_error": -1.0,
    "no_progress": -2.0,
    "alive": 0.5,
    "standing_pose_anchor": 1.5,
    "standing_pose_error": -1.0,
    "standing_feet_down": 0.4,
    "action_rate": -0.005,
    "feet_air_time": 0.5,
    "feet_slide": -0.4,
    "stance_foot_tilt": -0.4,
    "stance_foot_off_plane": -0.1,
    "feet_spacing": 0.4,
    "hip_deviation": -0.5,
    "upper_body_deviation": -0.004,
    "roll_pitch_rate": -0.05,
    "torso_tilt": -3.0,
    "pelvis_tilt": -3.0,
    "torque": -1.5e-7,
    "joint_acceleration": -1.25e-7,
    "joint_velocity": -1e-4,
    "mechanical_energy": -5e-5,
    "joint_position_limit": -1.0,
    "joint_velocity_limit": -1.0,
    "torque_limit": -0.01,
    "non_foot_contact": -1.0,
    "stair_boundary": -0.05,
    "riser_penetration": -0.5,
    "sequential_contact": 0.5,
    "stone_contact": 4.0,
    PRIOR: 12.5,  # 0.25 a step
}

_PAPER_STEPS = 30_000 * 8192 * 25
PAPER = Config(
    preset="paper",
    robots=8192,
    steps=_PAPER_STEPS,
    stages=(Stage(_PAPER_STEPS, target_kl=(0.01, 0.01), entropy=(0.006, 0.006), randomness=(1.0, 1.0)),),
    task=TaskConfig(
        robot="reference",
        floor_reward=False,
        failure_penalty=0.0,
        curriculum=CurriculumConfig(
            rule="tracking", shares=SHARES | {"leap": 0.0}, ceilings={}, pull=0.0, review_share=0.0
        ),
        rewards=PAPER_WEIGHTS,
    ),
    policy=PolicyConfig(
        drive=Drive("all"),
        view=View(rows=(18, 36), columns=(16, 48)),
        gait_clock=False,
        mirror=False,
        proprioception_encoder=(128,),
        history_encoder=(256, 128),
        depth_encoder=(256, 128),
        shared_layer=0,
        expert_layers=(256, 128, 64),
        critic_layers=(),
        first_std=1.0,
        world_model=WorldModelConfig(memory=512, latent=128, hidden=512, feature=(64, 64, 32)),
    ),
    learn=LearnConfig(
        horizon=25,
        epochs=5,
        minibatches=4,
        discount=0.99,
        trace_decay=0.95,
        optimiser="adam",
        encoder_rate_share=1.0,
        world_model_weight=1.0,
        world_model_share=1.0,
        averaged_updates=1,
    ),
    prior=PriorConfig(layers=(1024, 512), learning_rate=1e-4, minibatches=20, share=5.0),
)
_WITHOUT_PRIOR = TaskConfig(rewards=CPU_WEIGHTS | {PRIOR: 0.0})  # as the study and the bundled policy were trained
QUICK = Config(
    preset="quick",
    robots=1024,
    steps=QUICK_STAGES[-1].until,
    stages=QUICK_STAGES,
    task=_WITHOUT_PRIOR,
    policy=PolicyConfig(world_model=WorldModelConfig(latent=48)),
    learn=LearnConfig(horizon=20, clip=0.25),
)
LONG = Config(preset="long", steps=LONG_STAGES[-1].until, stages=LONG_STAGES, task=_WITHOUT_PRIOR)
PRESETS = {"cpu": Config(), "quick": QUICK, "long": LONG, "paper": PAPER}


def make_config(preset: str | None = None, changes: str | Path | Mapping[str, Any] | None = None) -> Config:
    """A preset, with the values of a TOML file or of a nested table in place of its own.

    The preset is the one named here, or else the one that `changes` names, or else `cpu`.
    """
    chosen = override(Config(), {"preset": preset or "cpu"}).preset
    with _reading(changes) as table:
        name = override(Config(), {"preset": table.get("preset", chosen)}).preset
        if preset and name != chosen:
            raise WmlocoError(f"it is written for the {name} preset, not for {preset}")
        return _changed(PRESETS[name], table)


def with_motions(config: Config, changes: Mapping[str, Any]) -> Config:
    """With these changes to the prior. If they name motions and the config has no prior, it gets one."""
    if changes.get("motions") and not config.task.rewards.get(PRIOR):
        config = override(config, {"task": {"rewards": {PRIOR: CPU_WEIGHTS[PRIOR]}}})
    return override(config, {"prior": changes})


def extend_config(config: Config, latest: int | None, changes: str | Path | Mapping[str, Any]) -> Config:
    """The config of a run whose `latest` iteration began at this count of steps, with other stages to come.

    What has been run cannot change, so that a run's config always says how to repeat it.
    """
    with _reading(changes) as table:
        new = _changed(config, table)
        if dataclasses.replace(new, steps=config.steps, stages=config.stages) != config:
            raise WmlocoError("a resumed run keeps its settings; only its stages and steps can change")
        begun = 0 if latest is None else 1 + sum(stage.until <= latest for stage in config.stages)
        if new.stages[:begun] != config.stages[:begun]:
            raise WmlocoError(f"the run has begun {begun} of its stages, and those cannot change")
        return new


@contextlib.contextmanager
def _reading(changes: str | Path | Mapping[str, Any] | None) -> Iterator[dict[str, Any]]:
    table = changes if isinstance(changes, Mapping) else read_toml(Path(changes)) if changes else {}
    with about("config" if isinstance(changes, Mapping) else changes):
        table = lower_keys(table)
        if (version := table.pop("version", CONFIG_VERSION)) != CONFIG_VERSION:
            raise WmlocoError(f"config version {version!r} is not {CONFIG_VERSION}, the one that this wmloco reads")
        yield table


def _changed(config: Config, table: Mapping[str, Any]) -> Config:
    """New stages set the run's length, unless the table gives that too."""
    config = override(config, table)
    if "stages" in table and "steps" not in table:
        return dataclasses.replace(config, steps=config.stages[-1].until)
    return config
