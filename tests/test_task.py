import math

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from helpers import STANDING, environment, everyone, hold, tensor, with_feet_at
from wmloco.evaluation.trials import trial_courses
from wmloco.sim.probe import probe_feet
from wmloco.task.ahead import look_ahead
from wmloco.task.config import CurriculumConfig
from wmloco.task.contacts import SequentialContact, StoneContact
from wmloco.task.curriculum import Curriculum
from wmloco.task.dice import Dice
from wmloco.task.endings import Ending
from wmloco.task.reward_sum import TERMS
from wmloco.task.supply import padded
from wmloco.terrain.segments import Beam, Flat, Gap, Stairs, Stones, build_course

AIR = [0, 0, 1]
STEADY = {"slow_share": 0, "pause_share": 0, "wait_share": 0, "turn_share": 0}


def ending_from(pose, course, steps=60, **task):
    world = environment(course, robots=1, restart=False, robot="reference", commands=STEADY, **task)
    world.physics.place(everyone(1), tensor([pose]), torch.zeros(1, 3))
    for _ in range(steps):
        world.step(hold(1))
    return world.episodes.ending.item()


@pytest.mark.parametrize(
    ("position", "task", "expected"),
    [
        ((1.5, 0), {}, Ending.ILLEGAL_FOOTHOLD),
        ((0, 1.05), {}, Ending.LEFT_COURSE),
        ((2.7, 0), {"finish_hold": 0.2}, Ending.SUCCESS),
        ((2.7, 0), {"finish_hold": 5.0}, Ending.FALL),  # a stiff robot topples within the time that it must stay up
        ((0, 0), {"stall_limit": 0.2}, Ending.NO_PROGRESS),
        ((0, 0), {"time_limit": 0.2}, Ending.TIME_OUT),
    ],
)
def test_endings(position, task, expected):
    course = build_course([Flat(1.0), Gap(1.0)])
    assert ending_from([*position, *STANDING[2:]], course, steps=200, **task) == expected


def scores(kind, course, footsteps, speed=0.8):
    boxes, scorer, found = tensor([course.boxes]), kind(1), []
    if kind is StoneContact:
        scorer.reset(everyone(1), len(course.boxes))
    for left, right in footsteps:
        robot, contact = with_feet_at(left, right), torch.tensor([[left is not AIR, right is not AIR]])
        position = [robot.foot_position_w] if kind is StoneContact else []
        found.append(scorer.score(probe_feet(robot, boxes), contact, *position, boxes, tensor([speed])).item())
    return found


def test_treads_pay_alternate_feet_once_each():
    course = build_course([Flat(1.0), Stairs(4, 0.1, 0.3)])  # τ = 0.3 / (2 × 0.8 × 0.02) = 9.4, so 3 steps consume one
    tread = [[1.15 + 0.3 * i, 0, 0.1 * (i + 1)] for i in range(3)]
    walk = [(tread[0], AIR)] * 4 + [(AIR, tread[1])] * 3 + [(AIR, tread[2])] * 3 + [(tread[0], AIR)]
    assert scores(SequentialContact, course, walk) == pytest.approx([1, 1, 1, 0, 1, 1, 1, 0.3, 0.3, 0.3, 0])
    assert scores(SequentialContact, course, [(tread[0], tread[0])]) == pytest.approx([1 - 0.7 * 0.95])


def test_a_stone_pays_its_own_lane_most_on_its_plateau_and_only_once():
    course = build_course([Flat(1.0), Stones(2, 0.4, 0.4)])  # the left stone spans x 1.2-1.6 and y 0.02-0.42
    centre, plateau, near_edge = [1.4, 0.22, 0], [1.49, 0.22, 0], [1.4, 0.37, 0]
    walk = [(AIR, centre), (centre, AIR), (plateau, AIR), (near_edge, AIR), (centre, AIR), (centre, AIR)]
    assert scores(StoneContact, course, walk) == pytest.approx([0, 1, 1, 0.5, 1, 0], abs=1e-4)


def test_every_reward_term_is_finite_and_the_sum_is_weighted():
    weights = {name: 0.1 * (index + 1) for index, name in enumerate(TERMS)}
    world = environment(rewards=weights, floor_reward=False, start_speed=0.0, commands=STEADY | {"speed": [0.5, 0.5]})
    for _ in range(10):
        step = world.step(hold(2))
    terms = dict(zip(world.reward_sum.names, step.terms[:, 0].tolist(), strict=True))
    assert step.reward[0].item() == pytest.approx(0.02 * sum(terms.values()), rel=1e-4)
    assert terms["alive"] == pytest.approx(weights["alive"]) and terms["action_rate"] == terms["overhang"] == 0
    speed, wanted = world.robot.velocity_w[0, :2].norm().item(), world.sense().command[0, 0].item()
    assert terms["linear_tracking"] == pytest.approx(0.1 * math.exp(-((wanted - speed) ** 2) / 0.25), rel=0.05)


@pytest.mark.parametrize("rule", ["success", "tracking"])
def test_a_perfect_walker_reaches_the_top_and_a_standing_one_does_not_rise(rule):
    curriculum, ids = Curriculum(CurriculumConfig(rule=rule, ceilings={}, pull=0), 40, seed=[0]), torch.arange(40)
    walks = ids % 2 == 0
    for _ in range(80):
        review = torch.tensor([course.review for course in curriculum.draw(ids)])
        curriculum.record(
            ids, torch.where(walks, Ending.SUCCESS, Ending.NO_PROGRESS), torch.where(walks, 1.0, 0.08), review
        )
    torch.testing.assert_close(curriculum.level, torch.where(walks, curriculum.hardest, curriculum.easiest))


def test_a_crossing_also_pulls_up_the_other_robots_on_its_terrain():
    curriculum = Curriculum(CurriculumConfig(shares={"flat": 1, "beam": 1}, rise=0.1, pull=1), 4, seed=[0])
    curriculum.record(torch.tensor([0, 2]), torch.tensor([1, 2]), torch.ones(2), torch.zeros(2, dtype=torch.bool))
    assert curriculum.level.tolist() == [1.5, 0.5, -5, -5]  # a time-out moves nothing


def test_levels_keep_between_a_floor_and_a_ceiling_and_reviews_go_below():
    curriculum = Curriculum(CurriculumConfig(shares={"gap": 1}, floors={"gap": 3}, ceilings={"gap": 4}), 2, seed=[0])
    ids, widths = torch.arange(2), set()
    for ending in (Ending.SUCCESS, Ending.FALL):
        for _ in range(40):
            curriculum.record(ids, torch.full((2,), ending), torch.ones(2), torch.zeros(2, dtype=torch.bool))
            widths |= {round(float(np.diff(course.obstacles[0])[0]), 3) for course in curriculum.draw(ids)}
        assert curriculum.level.tolist() == [4 if ending == Ending.SUCCESS else 3] * 2
    assert min(widths) < 0.5 and max(widths) == 1


def test_a_run_is_commanded_only_on_the_approach_to_a_gap_wider_than_a_metre():
    for approach, width, speed in ((2.0, 1.0, 0.8), (6.5, 2.0, 0.8), (5.0, 2.0, 3.8), (2.0, 1.5, 3.4)):
        world = environment(build_course([Flat(approach), Gap(width)]), commands=STEADY | {"speed": [0.8, 0.8]})
        assert world.sense().command[0, 0].item() == pytest.approx(speed)


def test_the_next_gap_and_the_nearest_beam():
    course = build_course([Flat(1.0), Beam(1.0, 0.3, 0.1), Flat(2.0), Gap(1.5), Flat(1.0), Beam(1.0, 0.1, -0.05)])
    ahead = look_ahead(tensor([course.boxes] * 4), tensor([0.25, 1.5, 4.5, 9.0]))
    assert ahead.gap_width.tolist() == [0, 0, 1.5, 0] and ahead.past_edge[2] == 0.5
    assert ahead.beam_distance.tolist() == [0.75, 0, 2, 1.5]
    assert ahead.beam_y.tolist() == pytest.approx([0.1, 0.1, -0.05, -0.05])
    assert ahead.beam_width.tolist() == pytest.approx([0.3, 0.3, 0.1, 0.1])
    assert look_ahead(tensor([build_course([Flat(3.0)]).boxes]), tensor([1.0])).beam_distance.isinf()


@pytest.mark.parametrize("padding", [0, 1, 3])
def test_no_gap_lies_ahead_of_the_last_platform(padding):
    boxes = tensor([build_course([Flat(1.0), Gap(2.0)]).boxes] * 3)
    ahead = look_ahead(padded(boxes, boxes.shape[1] + padding), tensor([0.5, 2.9, 3.1]))
    assert ahead.gap_width.tolist() == [2, 2, 0] and ahead.past_edge.tolist() == pytest.approx([-0.5, 1.9, -3.9])


def test_a_leaps_overshoot_is_that_of_a_thrown_ball():
    velocity = tensor([[3.0, 0, 9.81 / 4]])  # back at this height in 0.5 s, at x = 2.7
    ahead = look_ahead(tensor([build_course([Flat(1.0), Gap(2.0)]).boxes]), tensor([1.2]))
    assert ahead.overshoot(tensor([0.6]), velocity).item() == pytest.approx(-0.3, abs=1e-5)


def test_exposure_scales_each_robots_randomness():
    config = CurriculumConfig(shares={"flat": 1, "beam": 1, "leap": 1}, exposure={"beam": 0.5, "leap": 0})
    dice = Dice(0, 0.5, torch.device("cpu"), Curriculum(config, 3, seed=[0]).exposure)
    assert dice.error(4.0, 3, 5000).amax(dim=1).tolist() == pytest.approx([2, 1, 0], abs=0.01)
    assert dice.stray(1.0, (1, 5), 3, 5000).amax(dim=1).tolist() == pytest.approx([3, 2, 1], abs=0.01)
    assert dice.happens(0.8, 3, 5000).float().mean(dim=1).tolist() == pytest.approx([0.4, 0.2, 0], abs=0.03)


def test_no_seed_makes_training_and_evaluation_share_random_numbers():
    from wmloco.evaluation.trials import trial_seed

    practice = Curriculum(CurriculumConfig(), 1, seed=[0]).rng.random()
    assert practice != np.random.default_rng(trial_seed(0)).random()
    assert len({course.goal_x for seed in (0, 1) for course in trial_courses("stones", "hard", 5, seed)}) == 10


def test_commands_do_not_depend_on_the_terrain_and_include_standing_and_turning():
    flat, gap = (environment(build_course([Flat(2.0), last]), robots=300) for last in (Flat(1.0), Gap(1.0)))
    torch.testing.assert_close(flat.sense().command, gap.sense().command)
    forward, turn = flat.sense().command.T
    assert ((forward == 0) & (turn == 0)).any() and ((forward == 0) & (turn.abs() == 1)).any() and forward.max() <= 1


def test_imu_bias_is_a_small_turn_in_the_pelvis_frame():
    world = environment(robots=5, randomness=1.0)
    true, sensed = (
        Rotation.from_quat(q.numpy(), scalar_first=True) for q in (world.robot.orientation, world.sense().orientation)
    )
    np.testing.assert_allclose((true.inv() * sensed).as_rotvec()[:, :2], world.body_sense.tilt, atol=1e-5)
    assert 0.01 < world.body_sense.tilt.abs().max() <= 0.02


def test_pushes_come_at_the_stated_rate_and_size():
    from wmloco.task.disturbances import draw_pushes

    world = environment(randomness=1.0)
    pushes = draw_pushes(world.config.random, world.dice, torch.ones(100_000, dtype=torch.bool))
    assert pushes.any(dim=1).sum() == pytest.approx(100_000 * 0.02 / 5, rel=0.15) and 0.2 < pushes.max() <= 0.25


def test_an_episodes_clock_stops_when_it_ends():
    world = environment(restart=False, time_limit=0.1)
    for _ in range(9):
        world.step(hold(2))
    assert world.episodes.age.tolist() == [5, 5]
