"""Commands that show and score policies."""

from pathlib import Path
from typing import Annotated

import tyro

import wmloco
from wmloco.cli.options import File, Number, Policy, Terrain, Tier
from wmloco.files import check_writable, write_json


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


def play(
    policy: Policy = None,
    terrain: Terrain = None,
    tier: Tier = None,
    course: File = None,
    seed: int = 0,
    video: File = None,
    port: int = 8080,
) -> None:
    """Watch, steer and push the robot in a browser; or write a video.

    Args:
        policy: A run's folder, even one that is still training, a checkpoint or an ONNX file; by default, the bundled.
        terrain: One of those that eval takes; by default, stones.
        tier: One of easy, medium, hard and real; by default, real.
        course: A course file, in place of terrain and tier.
        seed: Picks the course.
        video: Write one episode to this MP4 file, in place of serving a page.
        port: On 127.0.0.1.
    """
    if outcome := wmloco.play(policy, terrain=terrain, tier=tier, course=course, seed=seed, video=video, port=port):
        print(f"Wrote {video}: {outcome}")


def evaluate(
    policy: Policy = None,
    terrain: Annotated[list[list[str]], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="T [T ...]")] = [],  # noqa: B006
    tier: Annotated[list[list[str]], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="X [X ...]")] = [],  # noqa: B006
    course: File = None,
    episodes: int = 200,
    seed: int = 0,
    wrong_depth: bool = False,
    stress: bool = False,
    pause: bool = False,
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
        pause: The operator lets go once, wherever the robot is, and then goes on.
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
        pause=pause,
        on_cell=show,
    )
    if json:
        results.write_json(json)
    print(*table.gait_table(results.cells), *[table.FOOTNOTE] * (not course), sep="\n")


def diagnose(policy: Policy = None, episodes: int = 16, seed: int = 0, json: File = None) -> None:
    """Measure how well a world model reconstructs and predicts.

    Args:
        policy: A run's folder or a checkpoint; by default, the bundled policy.
        episodes: On each of stairs, gap and stones.
        seed: Picks the courses and the starts.
        json: Also write every curve and map to this file.
    """
    if json:
        check_writable(json, inputs=[policy])
    found = wmloco.diagnose(policy, episodes=episodes, seed=seed)
    from wmloco.evaluation.diagnostics import summary

    for title, value in summary(found).items():
        print(f"{title:<40}", "no episode was long enough" if value is None else f"{value:.3g}")
    if json:
        write_json(json, found)


def report(
    runs: Annotated[tuple[Path, ...], tyro.conf.Positional, tyro.conf.arg(metavar="RUN [RUN ...]")],
    out: Path = Path("wmloco-report.html"),
    episodes: Number = None,
) -> None:
    """Write one HTML page that compares runs.

    Args:
        runs: Their folders.
        out: The page to write.
        episodes: The least for each terrain and tier; by default, what each run has stored, or else 50.
    """
    print(f"Wrote {wmloco.report(runs, out=out, episodes=episodes, say=print)}")
