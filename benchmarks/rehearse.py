"""Counts crossings by the controller against the simulated robot, each in a process of its own, in real time.

python benchmarks/rehearse.py [--policy FILE.onnx] [--trials 20] [--at-once 1]
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

WMLOCO = [sys.executable, "-m", "wmloco"]


def trial(policy: str | None, terrain: str, seed: int, domain: int) -> str:
    options = [f"--terrain={terrain}", f"--seed={seed}", f"--domain={domain}"]
    with (
        subprocess.Popen([*WMLOCO, "sim-robot", *options], stdout=subprocess.PIPE, text=True) as robot,
        tempfile.TemporaryDirectory() as logs,
    ):
        robot.stdout.readline()
        command = [*WMLOCO, "deploy", *filter(None, [policy]), "--interface=lo", options[2], "--arm", f"--logs={logs}"]
        controller = subprocess.run(command, input="hoisted\n", capture_output=True, text=True)
        if controller.returncode:
            robot.kill()
        outcome = " ".join(controller.stderr.split() or robot.stdout.read().split())
    print(f"{terrain} {seed}: {outcome}", flush=True)
    return outcome


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy")
    parser.add_argument("--terrain", nargs="+", default=["stairs", "gap", "stones"])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--at-once", type=int, default=1, help="each trial needs two cores")
    arguments = parser.parse_args()
    with ThreadPoolExecutor(arguments.at_once) as pool:
        trials = {
            terrain: [
                pool.submit(trial, arguments.policy, terrain, seed, 2 + (index * arguments.trials + seed) % 90)
                for seed in range(arguments.trials)
            ]
            for index, terrain in enumerate(arguments.terrain)
        }
    for terrain, results in trials.items():
        print(f"{terrain}: {sum('crossed' in result.result() for result in results)} of {len(results)}")
