import mujoco
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from helpers import FLAT, STANDING, environment, hold, placed, tensor
from wmloco.robot import camera, g1
from wmloco.robot.camera import View
from wmloco.sim.depth import DepthCamera, Scene
from wmloco.sim.state import PART_SIZE, PARTS
from wmloco.terrain.kinds import TERRAINS
from wmloco.terrain.segments import Flat, Gap, build_course

WHOLE = View((0, 36), (0, 64))
QUIET = {"camera_position": 0, "camera_angle": 0, "field_of_view": 0, "dropped_frames": 0, "depth_noise": 0}
QUIET |= {"holes": 0, "patches": 0, "edges": 0}


def render(robot, course, view=WHOLE, spread=1.0):
    count = len(robot.position_w)
    return DepthCamera(view.rays()).render(
        Scene.of(robot), tensor([course.boxes] * count), torch.full((count,), spread)
    )


def mujoco_depth(robot, course, spread):
    spec = mujoco.MjSpec()
    for x0, x1, y0, y1, top, *_ in course.boxes:
        size, centre = [(x1 - x0) / 2, (y1 - y0) / 2, 5], [(x0 + x1) / 2, (y0 + y1) / 2, top - 5]
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=size, pos=centre)
    for index, name in enumerate(PARTS):
        if name not in ("pelvis", "torso", "head"):
            kind = mujoco.mjtGeom.mjGEOM_BOX if name.endswith("foot") else mujoco.mjtGeom.mjGEOM_CAPSULE
            turn = Rotation.from_matrix(robot.part_rotation_w[0, index].numpy()).as_quat(scalar_first=True)
            centre = robot.part_position_w[0, index].tolist()
            spec.worldbody.add_geom(type=kind, size=PART_SIZE[index], pos=centre, quat=turn)
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    eye, hit = robot.camera_position_w[0].double().numpy(), np.zeros(1, np.int32)
    rays = (WHOLE.rays() * [1, spread, spread]).reshape(-1, 3) @ robot.camera_rotation_w[0].double().numpy().T
    depth = np.array([mujoco.mj_ray(model, data, eye, ray, None, True, -1, hit) for ray in rays])
    return np.where(depth < 0, camera.FAR, np.minimum(depth, camera.FAR)).reshape(WHOLE.shape)


@given(st.sampled_from(["stairs", "gap", "stones"]), st.integers(0, 10**6))
def test_depth_equals_mujocos_ray_caster(terrain, seed):
    rng = np.random.default_rng(seed)
    course, spread = TERRAINS[terrain].trial(rng, "medium"), rng.uniform(0.95, 1.05)
    x, joints = rng.uniform(0, course.goal_x), g1.DEFAULT_POSE + rng.uniform(-0.3, 0.3, 29)
    joints[[0, 15]] -= rng.uniform(0, 1.2, 2)
    turn = Rotation.from_euler("ZYX", rng.uniform(-1, 1, 3) * [3, 0.3, 0.3]).as_quat(scalar_first=True)
    robot = placed([[x, 0.1, course.boxes[:, 4].max() + 0.8, *turn, *joints]]).read()
    wrong = np.abs(render(robot, course, spread=spread)[0].numpy() - mujoco_depth(robot, course, spread)) > 1e-3
    assert wrong.sum() <= 2  # a ray that grazes an edge may fall on either side


def test_level_ground_has_the_depth_that_geometry_gives():
    depth = render(placed([STANDING]).read(), FLAT, View())[0, :20]  # the hands show in the last rows
    np.testing.assert_allclose(depth, camera.STANDING_HEIGHT / View().descent()[:20], atol=2e-3)


def test_a_raised_leg_hides_the_ground():
    pose = np.array([STANDING] * 2)
    pose[1, 7] = -1.3
    standing, kicking = render(placed(pose).read(), FLAT, View())
    hidden = (standing - kicking > 0.2).nonzero()
    assert len(hidden) > 5 and hidden[:, 1].float().mean() < 12  # the left leg, on the left


def test_the_first_frame_after_a_reset_is_a_fresh_render():
    world = environment(time_limit=0.3)
    for _ in range(20):
        world.step(hold(2))
    sensors = world.sense()
    assert sensors.first.all()
    torch.testing.assert_close(sensors.depth, render(world.robot, FLAT, View()))


def test_wrong_depth_shows_the_course_farther_off():
    near, far = (build_course([Flat(length), Gap(0.5)]) for length in (0.7, 0.87))
    world = environment(near, depth_shift=0.17)
    torch.testing.assert_close(world.sense().depth, render(world.robot, far, View()))
    assert (world.sense().depth - render(world.robot, near, View())).abs().max() > 0.3


def test_each_camera_is_late_by_exactly_its_own_latency_whatever_its_neighbours_do():
    world = environment(robots=24, randomness=1.0, random=QUIET)
    assert set(world.eyes.latency.tolist()) == {0, 1, 2, 3, 4}
    renders = []
    for step in range(15):
        control = hold(24)
        control.joint_target[0, 0] = float("nan") if step == 2 else 0  # robot 0 starts again
        world.step(control)
        world.sense()
        renders.append(render(world.robot, FLAT, View()))
    for index, latency in enumerate(world.eyes.latency.tolist()):
        torch.testing.assert_close(world.sense().depth[index], renders[-1 - latency][index])


def test_a_dropped_frame_repeats_the_last():
    world = environment(randomness=1.0, random=QUIET | {"dropped_frames": 1.0})
    first = world.sense().depth.clone()
    for _ in range(10):
        world.step(hold(2))
    torch.testing.assert_close(world.sense().depth, first)


def test_spoilt_frames_have_the_stated_noise_and_holes():
    world = environment(robots=64, randomness=1.0, random=QUIET | {"holes": 0.1, "depth_noise": 0.01})
    depth, true = world.sense().depth, render(world.robot, FLAT, View())
    assert (depth == 0).float().mean() == pytest.approx(0.05, abs=0.01)
    error = ((depth - true) / true.square())[depth > 0]
    assert error.abs().max() <= 0.01001 and error.std() == pytest.approx(0.01 / 3**0.5, rel=0.05)
