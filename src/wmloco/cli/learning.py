"""Commands that train."""

from pathlib import Path
from typing import Annotated, Literal

import tyro

import wmloco
from wmloco.cli.options import Engine, File, Minutes, Number, Run
from wmloco.files import check_writable, write_json


def train(
    preset: Annotated[
        Literal["cpu", "quick", "long", "paper"] | None, tyro.conf.arg(metavar="{cpu,quick,long,paper}")
    ] = None,
    method: Annotated[Literal["wm-loco", "ppo"] | None, tyro.conf.arg(metavar="{wm-loco,ppo}")] = None,
    config: File = None,
    steps: Number = None,
    minutes: Minutes = None,
    seed: Number = None,
    out: Run = None,
    resume: Run = None,
    device: Literal["cpu", "cuda"] = "cpu",
    physics: Engine = None,
    motions: Annotated[tuple[Path, ...], tyro.conf.arg(metavar="PATH [PATH ...]")] = (),
    csv_rate: Annotated[float | None, tyro.conf.arg(metavar="FPS")] = None,
    quaternion: Annotated[Literal["xyzw", "wxyz"] | None, tyro.conf.arg(metavar="{xyzw,wxyz}")] = None,
) -> None:
    """Train a policy. Ctrl-C saves the run and stops.

    Args:
        preset: The settings to start from; by default, cpu. quick is the fastest to a policy, without randomisation.
            long goes on from cpu with drills for leaps and beams.
        method: ppo is the matched baseline, without the world model.
        config: A TOML file of values to use in place of the preset's; with --resume, of stages to come.
        steps: Stop when the run has this many control steps, summed over robots.
        minutes: Stop after this long.
        seed: By default, 0.
        out: A new folder for the run; by default, one under runs/.
        resume: A run to go on with.
        device: Where the learner runs.
        physics: mujoco runs on the CPU, and warp on the device; by default, warp with cuda.
        motions: Files and folders of reference motion for the motion prior; by default, the built-in gaits.
        csv_rate: Frames a second in the CSV files among them; by default, 30.
        quaternion: The order of those files' quaternions, if their motion does not show it.
    """
    wmloco.train(
        preset,
        method=method,
        config=config,
        steps=steps,
        minutes=minutes,
        seed=seed,
        out=out,
        resume=resume,
        device=device,
        physics=physics,
        motions=motions,
        csv_rate=csv_rate,
        quaternion=quaternion,
    )


def study(
    out: Annotated[Path, tyro.conf.arg(metavar="FOLDER")],
    config: File = None,
    steps: Number = None,
    ablation_steps: Number = None,
    seeds: Number = None,
    episodes: Number = None,
    minutes: Minutes = None,
    only: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME [NAME ...]")] = (),
    device: Literal["cpu", "cuda"] = "cpu",
    physics: Engine = None,
) -> None:
    """Compare WM-LOCO with its baseline, and run the ablations. Given the same folder, it goes on where it stopped.

    Args:
        out: The folder for the runs and their results.
        config: A TOML file of values to use in place of the quick preset's.
        steps: Of each run of the comparison; by default, the quick preset's.
        ablation_steps: Of each ablation.
        seeds: For each method; by default, 3.
        episodes: For each terrain and tier; by default, 100.
        minutes: Stop after this long.
        only: The results to make, such as ppo-seed0 or 'ablation-*'. Commands with different ones can run at once.
        device: Where the learner runs.
        physics: mujoco runs on the CPU, and warp on the device; by default, warp with cuda.
    """
    plan = {"steps": steps, "ablation_steps": ablation_steps, "seeds": seeds, "episodes": episodes}
    given = {name: value for name, value in plan.items() if value is not None}
    finished = wmloco.study(out, config=config, minutes=minutes, plan=given, only=only, device=device, physics=physics)
    from wmloco.research.results import summarise

    print(*summarise(out / "results"), "Finished." if finished else "Stopped; the same command goes on.", sep="\n")


def bench(
    robots: tuple[int, ...] = (16, 512, 5120),
    seconds: float = 20.0,
    rates_only: bool = False,
    device: Literal["cpu", "cuda"] = "cpu",
    physics: Engine = None,
    json: File = None,
) -> None:
    """Measure speed and memory, against MuJoCo stepping alone.

    Args:
        robots: The sizes to measure.
        seconds: Spent on the rates of each size.
        rates_only: Do not time start-up, evaluation, export and inference.
        device: Where the learner runs.
        physics: mujoco runs on the CPU, and warp on the device; by default, warp with cuda.
        json: Also write the results to this file.
    """
    if json:
        check_writable(json)
    results = wmloco.bench(robots, seconds=seconds, rates_only=rates_only, device=device, physics=physics, say=print)
    if json:
        write_json(json, results)
