"""What a crossing asks of the hardware: each episode's peaks, as medians over the episodes that succeed.

python benchmarks/loads.py [--policy FILE] [--episodes 20]
"""

import argparse

import torch

from wmloco.evaluation.actors import load_actor
from wmloco.evaluation.trials import Trial, trial_courses, trial_seed
from wmloco.robot import g1
from wmloco.task.endings import Ending

CELLS = (("stairs", "real"), ("stones", "real"), ("gap", "real"), ("gap", "hard"))


def peaks(trial: Trial) -> list[float]:
    low, high = torch.from_numpy(g1.JOINT_RANGE).T
    history = []
    for world in trial:
        robot = world.robot
        past_range = (low - robot.joint_position).maximum(robot.joint_position - high)
        loads = robot.foot_force_w.norm(dim=2), robot.joint_velocity.abs(), past_range.float()
        history.append(torch.stack([load.amax(dim=1) for load in loads], dim=1) * world.running[:, None])
    crossed = trial.environment.episodes.ending == Ending.SUCCESS
    return torch.stack(history).amax(dim=0)[crossed].median(dim=0).values.tolist() if crossed.any() else []


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy")
    parser.add_argument("--episodes", type=int, default=20)
    arguments = parser.parse_args()
    print("course: force on a foot, N; joint speed, rad/s; a joint past its range, rad")
    for cell in CELLS:
        courses = trial_courses(*cell, arguments.episodes, 0)
        found = peaks(Trial(load_actor(arguments.policy), courses, trial_seed(0, *cell)))
        print(f"{' '.join(cell)}:", "; ".join(f"{value:.2f}" for value in found) or "no crossing")
