"""The command line. Each command imports what it needs, so that `--help` is quick and `deploy` needs no torch."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import tyro

import wmloco
from wmloco.errors import WmlocoError
from wmloco.files import check_writable, write_json

Policy = Annotated[Path | None, tyro.conf.Positional, tyro.conf.arg(metavar="POLICY")]
File = Annotated[Path | None, tyro.conf.arg(metavar="FILE")]
Run = Annotated[Path | None, tyro.conf.arg(metavar="RUN")]
Engine = Annotated[Literal["mujoco", "warp"] | None, tyro.conf.arg(metavar="{mujoco,warp}")]
Number = Annotated[int | None, tyro.conf.arg(metavar="N")]


def demo(policy: Policy = None, out: Path = Path("wmloco-demo.gif"), seed: int = 0) -> None:
    """Watch a policy cross stones, stairs and a gap.

    Args:
        policy: A run's folder, a checkpoint or an ONNX file; by default, the bundled policy.
        out: The GIF to write.
        seed: Picks the courses.
    """
    for terrain, outcome in wmloco.demo(policy, out=out, seed=seed).items():
        print(f"{terrain}: {outcome}")
    print(f"Wrote {out}")


def train(
    preset: Annotated[Literal["cpu", "paper"] | None, tyro.conf.arg(metavar="{cpu,paper}")] = None,
    method: Annotated[Literal["wm-loco", "ppo"] | None, tyro.conf.arg(metavar="{wm-loco,ppo}")] = None,
    config: File = None,
    steps: Number = None,
    minutes: Annotated[float | None, tyro.conf.arg(metavar="M")] = None,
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
        preset: The settings to start from; by default, cpu.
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


def evaluate(
    policy: Policy = None,
    terrain: Annotated[list[list[str]], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="T [T ...]")] = [],  # noqa: B006
    tier: Annotated[list[list[str]], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="X [X ...]")] = [],  # noqa: B006
    course: File = None,
    episodes: int = 200,
    seed: int = 0,
    wrong_depth: bool = False,
    stress: bool = False,
    json: File = None,
) -> None:
    """Score a policy on held-out courses, on the reference robot.

    Args:
        policy: A run's folder, a checkpoint or an ONNX file; by default, the bundled policy.
        terrain: Any of stairs, gap and stones (the default), flat, beam, uneven-stones, combined and mixed.
        tier: Any of easy, medium, hard and real; by default, all that each terrain has.
        course: A course file, in place of terrains and tiers.
        episodes: For each terrain and tier.
        seed: Picks the courses and the starts.
        wrong_depth: A control: the camera sees the course 17 cm farther off than it is.
        stress: Randomise the robot, its sensors and its camera, and push it.
        json: Also write the results to this file.
    """
    run = wmloco.evaluate  # first, since it names a missing dependency
    from wmloco.evaluation import scores, table

    if json:
        check_writable(json, inputs=(policy, course))
    header = [table.HEADER]

    def show(cell: scores.Cell) -> None:
        print(*header, table.row(cell), sep="\n", flush=True)
        header.clear()

    results = run(
        policy,
        terrains=[name for names in terrain for name in names],
        tiers=[name for names in tier for name in names],
        course=course,
        episodes=episodes,
        seed=seed,
        wrong_depth=wrong_depth,
        stress=stress,
        on_cell=show,
    )
    if json:
        results.write_json(json)
    print(*table.gait_table(results.cells), *[table.FOOTNOTE] * (not course), sep="\n")


def export(out: Annotated[Path, tyro.conf.arg(metavar="FILE.onnx")], policy: Policy = None) -> None:
    """Write a policy as one ONNX file, for the robot.

    Args:
        out: The file to write.
        policy: A run's folder or a checkpoint; by default, the bundled policy.
    """
    print(f"Wrote {wmloco.export(policy, out=out)}")


def deploy(
    interface: Annotated[str, tyro.conf.arg(metavar="NAME")],
    policy: Annotated[Path | None, tyro.conf.Positional, tyro.conf.arg(metavar="FILE.onnx")] = None,
    arm: bool = False,
    domain: Number = None,
    logs: Path = Path("logs"),
) -> None:
    """Run a policy on a G1. This has never run on hardware: read docs/deployment.md first.

    Args:
        interface: The network interface that reaches the robot; lo for sim-robot.
        policy: By default, the bundled policy.
        arm: Send motor commands. Without it, this is a dry run.
        domain: The DDS domain of a sim-robot; by default, 1.
        logs: Each run's log is a new folder in this one.
    """
    wmloco.run_controller(policy, interface=interface, arm=arm, domain=domain, logs=logs)


def sim_robot(
    terrain: Annotated[str | None, tyro.conf.arg(metavar="T")] = None,
    tier: Annotated[str | None, tyro.conf.arg(metavar="X")] = None,
    course: File = None,
    seed: int = 0,
    remote: Literal["script", "keyboard"] = "script",
    domain: Number = None,
) -> None:
    """Be a G1 on loopback, in real time, for deploy to drive.

    Args:
        terrain: One of those that eval takes; by default, stones.
        tier: One of easy, medium, hard and real; by default, real.
        course: A course file, in place of terrain and tier.
        seed: Picks the course.
        remote: Who holds the remote: an operator's script with a 0.2 s delay, or you.
        domain: The DDS domain, from 1 to 232; by default, 1.
    """
    print(f"Outcome: {wmloco.sim_robot(terrain, tier, course=course, seed=seed, remote=remote, domain=domain)}")


def replay(log: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="LOG")], policy: File = None) -> None:
    """Feed a controller's log through its policy again, and compare the targets.

    Args:
        log: The log's folder.
        policy: Another ONNX file to feed it through.
    """
    logged, replayed = wmloco.replay(log, policy)
    print(f"{len(logged)} steps; the targets differ by at most {abs(logged - replayed).max():.2g} rad")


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


COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo,
    "train": train,
    "eval": evaluate,
    "export": export,
    "deploy": deploy,
    "sim-robot": sim_robot,
    "replay": replay,
    "bench": bench,
}


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        tyro.extras.subcommand_cli_from_dict(
            COMMANDS,
            prog="wmloco",
            description="World-model visual locomotion for the Unitree G1.",
            args=arguments,
            config=(tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
        )
        sys.stdout.flush()
    except WmlocoError as error:
        sys.exit(f"wmloco: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        sys.exit(141)
