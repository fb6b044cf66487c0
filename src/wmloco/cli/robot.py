"""Commands that put a policy on a robot, real or simulated."""

from pathlib import Path
from typing import Annotated, Literal

import tyro

import wmloco
from wmloco.cli.options import File, Number, Policy, Terrain, Tier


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
    terrain: Terrain = None,
    tier: Tier = None,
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
