"""Times mjlab's G1 rough-terrain task, stepping alone, and our whole training, on the same cores.

python benchmarks/against_mjlab.py VENV [--robots 64]

mjlab is installed into the virtual environment VENV, which is made if it is not there.
"""

import argparse
import os
import subprocess
import time
import venv
from pathlib import Path

TASK = "Mjlab-Velocity-Rough-Unitree-G1"


def mjlab_rate(robots: int, seconds: float = 20.0) -> float:
    import mjlab.tasks  # noqa: F401
    import torch
    from mjlab.envs import ManagerBasedRlEnv
    from mjlab.tasks.registry import load_env_cfg

    config = load_env_cfg(TASK)
    config.scene.num_envs = robots
    world = ManagerBasedRlEnv(config, device="cpu")
    world.reset()
    times = []
    while sum(times[3:]) < seconds:
        started = time.perf_counter()
        world.step(0.6 * torch.randn(world.action_space.shape))
        times.append(time.perf_counter() - started)
    return robots * len(times[3:]) / sum(times[3:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venv", type=Path)
    parser.add_argument("--robots", type=int, default=64, help="of mjlab's")
    parser.add_argument("--our-robots", type=int, default=1024)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        print(mjlab_rate(arguments.robots))
        return

    import wmloco
    from wmloco.machine import cores

    python = arguments.venv / "bin" / "python"
    if not python.exists():
        venv.create(arguments.venv, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "mjlab==1.6.1"], check=True)
    command = [python, __file__, arguments.venv, f"--robots={arguments.robots}", "--inside"]
    ours = wmloco.bench([arguments.our_robots], rates_only=True)["sizes"][0]["training"]
    print(f"wmloco, training: {ours:,.0f} steps a second")
    for processes in (1, cores()):  # Warp uses one core of a CPU, so also give mjlab a process for each
        variables = os.environ | {"OMP_NUM_THREADS": str(cores() // processes)}
        copies = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) for _ in range(processes)]
        theirs = sum(float(copy.communicate()[0].split()[-1]) for copy in copies)
        print(
            f"mjlab, stepping alone in {processes} process(es): {theirs:,.0f}; wmloco is {ours / theirs:.0f} times that"
        )


if __name__ == "__main__":
    main()
