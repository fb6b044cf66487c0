import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from helpers import FLAT, STANDING, everyone, placed, tensor, with_feet_at
from wmloco.robot import g1
from wmloco.sim.bare import bare_model, bare_stepping_rate
from wmloco.sim.probe import mean_heights, probe_feet
from wmloco.sim.state import Build, ContactOverflowError
from wmloco.terrain.kinds import TERRAINS
from wmloco.terrain.segments import Flat, Gap, Stairs, Stones, build_course

AIRBORNE = [0, 0, 50, *STANDING[3:]]


def run(physics, course, steps, target=None):
    count = physics.batch.nsim
    target = tensor([g1.DEFAULT_POSE] * count) if target is None else target
    for _ in range(steps):
        assert not physics.step(target, tensor([course.boxes] * count), torch.ones(count, dtype=torch.bool)).any()
    return physics.read()


def nominal(count):
    one, zero = torch.ones(count), torch.zeros(count)
    return Build(one, zero, torch.zeros(count, 3), one, torch.ones(count, 29), torch.ones(count, 2, 29), zero)


@pytest.mark.parametrize("fidelity", ["fast", "reference"])
def test_the_feet_carry_the_robots_weight(fidelity):
    physics = placed([STANDING] * 2, fidelity)
    physics.rebuild(everyone(2), nominal(2)._replace(mass=tensor([1, 1.1]), payload=tensor([0, 3])))
    robot = run(physics, FLAT, 22)
    np.testing.assert_allclose(robot.foot_force_w[..., 2].sum(1) / 9.81, [g1.MASS, 1.1 * g1.MASS + 3], rtol=0.06)
    assert (robot.other_contacts == 0).all()


def test_a_payload_leaves_the_centre_of_mass_on_the_robot_far_from_the_origin():
    physics = placed([[100, *AIRBORNE[1:]]])
    physics.rebuild(everyone(1), nominal(1)._replace(payload=tensor([3])))
    assert run(physics, FLAT, 1).centre_of_mass_w[0, 0] == pytest.approx(100, abs=0.05)


def test_a_slippery_robot_slides_farther():
    physics = placed([STANDING] * 2)
    physics.rebuild(everyone(2), nominal(2)._replace(friction=tensor([0.05, 1.0])))
    start = run(physics, FLAT, 5).foot_position_w[:, 0, 0]
    physics.push(tensor([[-0.8, 0, 0]] * 2))
    slid = start - run(physics, FLAT, 10).foot_position_w[:, 0, 0]
    assert slid[0] > 0.05 > 0.02 > slid[1].abs()


def test_a_target_arrives_after_exactly_its_delay_whatever_the_neighbours_do():
    physics, prompt = placed([AIRBORNE] * 3), placed([AIRBORNE])
    physics.rebuild(everyone(3), nominal(3)._replace(delay=tensor([0.0, 0.01, 0.02])))
    target = tensor([g1.DEFAULT_POSE] * 3) + 0.3 * torch.eye(29)[3]
    speed = run(physics, FLAT, 1, target).joint_velocity[:, 3]
    assert speed[0] > speed[1] > 0.5 and speed[2].abs() < 1e-6
    physics.place(torch.arange(3) == 0, tensor([AIRBORNE] * 3), torch.zeros(3, 3))
    late, expected = run(physics, FLAT, 1, target), run(prompt, FLAT, 1, target[:1])
    torch.testing.assert_close(late.joint_velocity[2], expected.joint_velocity[0])


def test_a_robot_stands_on_the_last_step_of_a_long_flight():
    course = build_course([Flat(1.0), Stairs(300, 0.1, 0.3), Flat(1.0)])
    robot = run(placed([[91.2, 0, 30 + STANDING[2], *STANDING[3:]]], "fast"), course, 15)
    assert robot.foot_position_w[0, :, 2].tolist() == pytest.approx([30.01] * 2, abs=0.004)


@pytest.mark.parametrize("fidelity", ["fast", "reference"])
@pytest.mark.parametrize("terrain", ["stairs", "stones"])
def test_fallen_robots_on_the_hardest_courses_overflow_nothing(terrain, fidelity):
    rng = np.random.default_rng(1)
    course = TERRAINS[terrain].trial(rng, "hard")
    turns = Rotation.random(12, rng=rng).as_quat(scalar_first=True)
    height = course.boxes[:, 4].max() + 0.9
    robot = run(placed([[rng.uniform(3, 5), 0, height, *q, *g1.DEFAULT_POSE] for q in turns], fidelity), course, 50)
    assert (robot.other_contacts > 0).any()


def test_a_forced_overflow_is_a_named_error():
    course = build_course([Flat(1.0), *[Gap(0.01), Flat(0.01)] * 40])
    with pytest.raises(ContactOverflowError, match="terrain boxes"):
        run(placed([[1.3, *STANDING[1:]]], "fast"), course, 10)


def test_probe_of_a_foot_that_overhangs_and_one_that_is_in_a_pit():
    course = build_course([Flat(1.0), Gap(1.0)])
    feet = probe_feet(with_feet_at([1.02, 0.1, 0], [1.5, -0.1, -0.15]), tensor([course.boxes]))
    assert feet.share[0].tolist() == pytest.approx([0.4, 0])  # points at 0.93, 0.95, 0.97 and 0.99, of ten
    assert feet.overhang[0].tolist() == pytest.approx([0.6, 1])
    assert feet.sunk[0].tolist() == pytest.approx([0, 0.15], abs=1e-6)


def test_probe_of_risers_and_the_stairs_boundary():
    boxes = tensor([build_course([Flat(1.0), Stairs(2, 0.15, 0.3)]).boxes])
    feet = probe_feet(with_feet_at([0.895, 0.1, 0], [0.895, -0.1, 0.12]), boxes)
    assert feet.in_riser[0].tolist() == [10, 0]  # the toe's 5 x 2 points; the riser's top 4 cm is exempt
    assert probe_feet(with_feet_at([1.15, 1.2, 0], [1.15, 0, 0.15]), boxes).beside_stairs[0].tolist() == [100, 0]


def test_mean_heights_equal_dense_sampling():
    boxes = build_course([Flat(0.6), Stairs(1, 0.2, 0.3), Stones(4, 0.25, 0.45)]).boxes
    x, y = np.meshgrid(0.3 + (np.arange(2000) + 0.5) / 1000, -0.3 + (np.arange(600) + 0.5) / 1000, indexing="ij")
    tops = [np.where((x > b[0]) & (x < b[1]) & (y > b[2]) & (y < b[3]), b[4], -9) for b in boxes]
    expected = np.max(tops, axis=0).clip(-0.5, 0.5).reshape(20, 100, 4, 150).mean(axis=(1, 3))
    heights = mean_heights(tensor([boxes]), tensor([[0.3, -0.3, 0]]), (20, 4), tensor([0.1, 0.15]))
    np.testing.assert_allclose(heights[0], expected, atol=0.01)


def test_bare_stepping_keeps_to_its_definition():
    model = bare_model()
    assert (model.nu, model.ngeom, model.opt.iterations, model.opt.timestep) == (29, 7, 4, 0.01)
    assert bare_stepping_rate(robots=4, seconds=0.01) > 0
