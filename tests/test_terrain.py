import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import refusal
from wmloco.evaluation.trials import trial_courses
from wmloco.terrain.course import LANE, ROLE, TOP, X0, X1, Y0, Y1, Role
from wmloco.terrain.files import read_course
from wmloco.terrain.kinds import TERRAINS

COURSE = """
[[segment]]
kind = "flat"
length = 2.0
[[segment]]
kind = "stairs"
steps = 2
riser = 0.15
tread = 0.25
[[segment]]
kind = "gap"
width = 0.5
[[segment]]
kind = "beam"
length = 1
width = 0.2
[[segment]]
kind = "stones"
count = 3
edge = 0.25
gap = 0.45
"""


def of_role(course, role):
    return course.boxes[course.boxes[:, ROLE] == role]


@given(
    st.sampled_from([name for name, terrain in TERRAINS.items() if terrain.practice]),
    st.floats(0, 1),
    st.integers(0, 10**6),
)
def test_practice_courses_are_ordered_and_do_not_overlap(name, share, seed):
    terrain = TERRAINS[name]
    course = terrain.practice(np.random.default_rng(seed), np.interp(share, [0, 1], [terrain.easiest, terrain.hardest]))
    floor, *boxes = course.boxes
    assert (np.diff(course.boxes[:, X0]) >= 0).all() and all(box[TOP] > floor[TOP] for box in boxes)
    for a, b in itertools.combinations(boxes, 2):
        assert min(min(a[X1], b[X1]) - max(a[X0], b[X0]), min(a[Y1], b[Y1]) - max(a[Y0], b[Y0])) < 1e-5
    assert max(box[TOP] for box in course.boxes if box[X0] < course.start_x < box[X1]) == 0


@pytest.mark.parametrize(
    ("tier", "riser", "gap", "edge"),
    [
        ("easy", (0.092, 0.104), 0.4, (0.33, 0.34)),
        ("medium", (0.128, 0.14), 1.0, (0.30, 0.31)),
        ("hard", (0.188, 0.2), 2.0, (0.25, 0.26)),
        ("real", (0.15, 0.15), 0.8, (0.25, 0.25)),
    ],
)
def test_tiers_have_the_papers_sizes(tier, riser, gap, edge):
    for course in trial_courses("stairs", tier, 20, seed=0):
        rises = np.diff([0, *course.boxes[1:, TOP], 0])
        assert len(rises) == 12 and (np.abs(rises) > riser[0] - 1e-5).all() and (np.abs(rises) < riser[1] + 1e-5).all()
    for course in trial_courses("gap", tier, 20, seed=0):
        np.testing.assert_allclose(course.boxes[2:, X0] - course.boxes[1:-1, X1], [gap, gap], atol=1e-5)
        assert 3 <= course.boxes[1, X1] <= 5 and -1.5 <= course.boxes[0, TOP] <= -0.3
    for course in trial_courses("stones", tier, 20, seed=0):
        stones = of_role(course, Role.STONE)
        edges = np.concatenate([stones[:, X1] - stones[:, X0], stones[:, Y1] - stones[:, Y0]])
        assert len(stones) == 12 and edge[0] - 1e-5 < edges.min() and edges.max() < edge[1] + 1e-5
        assert (stones[1:, LANE] == -stones[:-1, LANE]).all()
        assert 0.61 <= np.diff(stones[::2, X0]).mean() <= 0.79


@pytest.mark.parametrize(("tier", "width", "rise"), [("easy", 0.3, 0.04), ("medium", 0.2, 0.08), ("hard", 0.1, 0.12)])
def test_beams_and_uneven_stones_have_their_tiers_sizes(tier, width, rise):
    for course in trial_courses("beam", tier, 5, seed=0):
        (beam,) = of_role(course, Role.BEAM)
        assert (beam[X1] - beam[X0], beam[Y1] - beam[Y0]) == pytest.approx((3, width), abs=1e-5)
    stones = np.array([of_role(course, Role.STONE) for course in trial_courses("uneven-stones", tier, 20, seed=0)])
    assert 0.95 * rise < np.abs(np.diff(stones[..., TOP])).max() <= rise
    np.testing.assert_allclose(stones[..., X1] - stones[..., X0], 0.305, atol=0.00501)


def test_the_combined_course_has_each_obstacle_in_order():
    (course,) = trial_courses("combined", "medium", 1, seed=0)
    roles = [role for role, _ in itertools.groupby(course.boxes[1:, ROLE])]
    assert roles == [Role.PLATFORM, Role.TREAD, Role.STONE, Role.PLATFORM, Role.BEAM, Role.PLATFORM, Role.TREAD]
    assert (
        len(course.obstacles) == 5 and np.diff(course.obstacles[2]) == pytest.approx(1) and course.boxes[-1, TOP] == 0
    )


def test_mixtures_have_descents_first_long_runs_and_platforms_of_a_metre():
    courses = [TERRAINS["mixed"].practice(np.random.default_rng(seed), 5.0) for seed in range(200)]
    platforms = [b[0] - a[1] for course in courses for a, b in itertools.pairwise(course.obstacles)]
    assert 1 <= min(platforms) < 1.02 and any(course.boxes[2, TOP] < 0 for course in courses)
    assert all(max(len(of_role(course, role)) for course in courses) > 14 for role in (Role.TREAD, Role.STONE))


def test_a_course_file_gives_the_boxes_worked_out_by_hand(tmp_path):
    (tmp_path / "course.toml").write_text(COURSE)
    course = read_course(tmp_path / "course.toml")
    expected = [
        [-2, 2, -1, 1, 0],
        [2, 2.25, -1, 1, 0.15],
        [2.25, 2.5, -1, 1, 0.3],
        [3, 4, -0.1, 0.1, 0.3],
        [4.225, 4.475, 0.02, 0.27, 0.3],
        [4.575, 4.825, -0.27, -0.02, 0.3],
        [4.925, 5.175, 0.02, 0.27, 0.3],
        [5.4, 9.4, -1, 1, 0.3],
    ]
    np.testing.assert_allclose(course.boxes[1:, :5], expected, atol=1e-6)
    assert course.goal_x == pytest.approx(5.9)


def test_a_course_file_as_an_editor_may_save_it(tmp_path):
    (tmp_path / "clean.toml").write_text(COURSE)
    (tmp_path / "saved.toml").write_bytes(
        ('title = "Lab"\n\n' + COURSE.upper()).replace("\n", "\r\n").encode("utf-8-sig")
    )
    np.testing.assert_array_equal(*(read_course(tmp_path / name).boxes for name in ("clean.toml", "saved.toml")))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("length = 2.0", "length = -2.0", "segment 1: length must be between"),
        ("riser = 0.15", "riser = nan", "segment 2: riser must be between"),
        ("riser = 0.15", "riser = 15", "riser must be between -0.5 and 0.5"),
        ("count = 3", "count = 1000000000", "count must be between 1 and 500"),
        ("steps = 2", "steps = 2.5", "steps must be a whole number"),
        ("tread", "thread", "did you mean 'tread'"),
        ('"gap"', '"gaps"', "unknown kind 'gaps'"),
        ("width = 0.5", "", "segment 3: width is missing"),
        ("length = 2.0", "length = 2,0", "not valid TOML"),
        ("length = 2.0", "length = 199.9", "at most 200 m"),
        (COURSE, "", "at least one segment"),
        (COURSE, "version = 2", "version 2"),
    ],
)
def test_an_impossible_course_is_refused_by_name(tmp_path, old, new, message):
    (tmp_path / "bad.toml").write_text(COURSE.replace(old, new))
    assert message in (said := refusal("eval", "--course", tmp_path / "bad.toml")) and "bad.toml" in said
