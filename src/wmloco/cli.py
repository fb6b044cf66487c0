"""The command line. Each command imports what it needs, so that `--help` is quick and `deploy` needs no torch."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import tyro

from wmloco.errors import WmlocoError
from wmloco.files import check_writable

Policy = Annotated[Path | None, tyro.conf.Positional, tyro.conf.arg(metavar="POLICY")]
File = Annotated[Path | None, tyro.conf.arg(metavar="FILE")]
Run = Annotated[Path | None, tyro.conf.arg(metavar="RUN")]
Number = Annotated[int | None, tyro.conf.arg(metavar="N")]


def demo(policy: Policy = None, out: Path = Path("wmloco-demo.gif"), seed: int = 0) -> None:
    """Watch a policy cross stones, stairs and a gap.

    Args:
        policy: A run's folder, a checkpoint or an ONNX file; by default, the bundled policy.
        out: The GIF to write.
        seed: Picks the courses.
    """
    from wmloco.evaluation.demo import demo

    for terrain, outcome in demo(policy, out=out, seed=seed).items():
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
) -> None:
    """Train a policy. Ctrl-C saves the run and stops.

    Args:
        preset: The settings to start from; by default, cpu.
        method: ppo is the matched baseline, without the world model.
        config: A TOML file of values to use in place of the preset's.
        steps: Stop when the run has this many control steps, summed over robots.
        minutes: Stop after this long.
        seed: By default, 0.
        out: A new folder for the run; by default, one under runs/.
        resume: A run to go on with.
    """
    from wmloco.training import train

    train(preset, method=method, config=config, steps=steps, minutes=minutes, seed=seed, out=out, resume=resume)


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
        terrain: Any of flat, stairs, gap and stones; by default, the last three.
        tier: Any of easy, medium, hard and real; by default, all.
        course: A course file, in place of terrains and tiers.
        episodes: For each terrain and tier.
        seed: Picks the courses and the starts.
        wrong_depth: A control: the camera sees the course 17 cm farther off than it is.
        stress: Randomise the robot, its sensors and its camera, and push it.
        json: Also write the results to this file.
    """
    from wmloco.evaluation import scores, table

    if json:
        check_writable(json, inputs=(policy, course))
    header = [table.HEADER]

    def show(cell: scores.Cell) -> None:
        print(*header, table.row(cell), sep="\n", flush=True)
        header.clear()

    results = scores.evaluate(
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
    if not course:
        print(table.FOOTNOTE)


COMMANDS: dict[str, Callable[..., None]] = {"demo": demo, "train": train, "eval": evaluate}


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
