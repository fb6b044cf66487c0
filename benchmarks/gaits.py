"""Compares the built-in gaits with recorded walks: each file beside the built-in gait of its speed.

python benchmarks/gaits.py FILE...
"""

import sys
from pathlib import Path

from wmloco.motion.files import read_motions
from wmloco.motion.gaits import Gait, perform
from wmloco.motion.measures import Measures, measure

JOINTS = ("hip_pitch", "knee", "ankle_pitch", "hip_roll", "shoulder_pitch")


def row(name: str, found: Measures) -> str:
    values = (*found[:3], *(found.joint_ranges[joint] for joint in JOINTS))
    return f"{name:<26}" + "".join(f"{value:>15.2f}" for value in values)


if __name__ == "__main__":
    print(" " * 26 + "".join(f"{title:>15}" for title in ("speed", "cadence", "duty factor", *JOINTS)))
    for path in sys.argv[1:]:
        recorded = measure(max(read_motions([path]), key=lambda clip: clip.seconds))
        print(row(Path(path).name, recorded), row("  built in", measure(perform(Gait(recorded.speed)))), sep="\n")
