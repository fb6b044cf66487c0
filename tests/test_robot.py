import os
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from helpers import FLAT, STANDING, everyone, placed, tensor
from wmloco.robot import camera, g1, motors
from wmloco.robot.motors import Drive
from wmloco.sim.model import build_model
from wmloco.sim.state import Build

UNITREE = Path(os.environ.get("WMLOCO_G1", Path(__file__).parents[2] / "shared/g1")) / "g1_29dof_rev_1_0.xml"


@pytest.mark.skipif(not UNITREE.exists(), reason="set WMLOCO_G1 to a folder with Unitree's g1_29dof_rev_1_0.xml")
def test_the_model_moves_like_unitrees_own():
    theirs, ours = mujoco.MjModel.from_xml_path(str(UNITREE)), build_model("reference", Drive())
    assert [theirs.joint(i).name for i in range(1, 30)] == [f"{joint}_joint" for joint in g1.JOINTS]
    np.testing.assert_allclose(ours.jnt_range[1:], theirs.jnt_range[1:], atol=1e-5)
    theirs.dof_armature[:] = ours.dof_armature
    rng = np.random.default_rng(0)
    pose = [0.1, 0.2, 3, *Rotation.random(rng=rng).as_quat(scalar_first=True), *rng.uniform(*g1.JOINT_RANGE.T)]
    velocity, results = rng.normal(size=35), []
    for model in (theirs, ours):
        data, momentum = mujoco.MjData(model), np.zeros(35)
        data.qpos, data.qvel = pose, velocity
        mujoco.mj_forward(model, data)
        mujoco.mj_mulM(model, data, momentum, velocity)
        results.append(np.concatenate([momentum, data.qfrc_bias, data.subtree_com[1], data.xanchor.ravel()]))
    np.testing.assert_allclose(*results, atol=2e-4)


def test_published_figures():
    assert pytest.approx(33.341, abs=1e-3) == g1.MASS
    knee, ankle = g1.JOINTS.index("left_knee"), g1.JOINTS.index("right_ankle_pitch")
    assert (motors.PEAK_TORQUE[[knee, ankle]] == [139, 50]).all()
    np.testing.assert_allclose(Drive().gains[:, knee], [99.098, 6.3088], rtol=1e-4)
    np.testing.assert_allclose(Drive().action_scale[[0, knee, ankle]], [0.5475, 0.3507, 0.4386], rtol=1e-3)


def test_the_reference_robot_is_the_whole_robot():
    model = build_model("reference", Drive())
    assert model.nu == 29 and model.opt.timestep <= 0.005
    geoms = {model.geom(i).name for i in range(model.ngeom)}
    assert {"left_foot", "right_shin", "left_thigh", "pelvis", "torso"} <= geoms


def test_both_models_have_the_same_mass_and_outline():
    fast, reference = (placed([STANDING], fidelity).read() for fidelity in ("fast", "reference"))
    for name in ("centre_of_mass_w", "part_position_w", "part_rotation_w", "camera_position_w"):
        torch.testing.assert_close(getattr(fast, name), getattr(reference, name))
    assert reference.camera_position_w[0, 2] == pytest.approx(camera.STANDING_HEIGHT, abs=1e-3)
    assert reference.foot_position_w[0, :, 2].tolist() == pytest.approx([0.013] * 2, abs=0.003)


def knee_torque(error, speed, strength=1.0, kp=1.0, kd=1.0):
    physics, knee = placed([[0, 0, 5, *STANDING[3:]]]), g1.JOINTS.index("left_knee")
    one, zero, gains = torch.ones(1), torch.zeros(1), tensor([kp, kd])[None, :, None].expand(1, 2, 29)
    physics.rebuild(everyone(1), Build(one, zero, torch.zeros(1, 3), one, strength * torch.ones(1, 29), gains, zero))
    physics.batch.ctrl[0, knee] += error
    physics.batch.qvel[0, 6 + knee] = speed
    physics.batch.forward()
    return physics.batch.actuator_force[0, knee]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((0.5, 2), 99.098 * 0.5 - 6.3088 * 2),
        ((0.5, 2, 1, 1.1, 0.9), 1.1 * 99.098 * 0.5 - 0.9 * 6.3088 * 2),
        ((2.4, 0), 139),
        ((2.4, 0, 0.85), 0.85 * 139),
        ((2.4, 14.5), 111),  # the measured corner
        ((2.4, 18.6), 55.5),
        ((2.4, 18.6, 0.9), 0.9 * 55.5),
        ((2.4, 22.7), 0),
        ((9.0, 0, 1, 0.1), 9.9098 * (2.8798 + 0.3507 - 0.669)),  # the target is clamped
    ],
)
def test_torque_follows_the_servo_and_falls_off_with_speed(arguments, expected):
    assert knee_torque(*arguments) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("fidelity", ["fast", "reference"])
def test_the_legs_collide_with_each_other(fidelity):
    physics = placed([[0, 0, 5, *STANDING[3:]]], fidelity)
    target = tensor([g1.DEFAULT_POSE])
    target[0, 1], target[0, 7] = -0.5, 0.5
    for _ in range(15):
        physics.step(target, tensor([FLAT.boxes]), torch.ones(1, dtype=torch.bool))
    robot = physics.read()
    assert robot.other_contacts[0] > 0 and robot.foot_position_w[0, 0, 1] > robot.foot_position_w[0, 1, 1]


def test_an_asymmetric_rotation_keeps_its_quaternion_order():
    rotation = Rotation.from_euler("ZYX", [0.7, -0.3, 0.2])
    robot = placed([[0, 0, 2, *rotation.as_quat(scalar_first=True), *g1.DEFAULT_POSE]]).read()
    assert robot.heading.item() == pytest.approx(0.7)
    assert robot.uprightness.item() == pytest.approx(rotation.as_matrix()[2, 2])
    looking = rotation * Rotation.from_euler("y", camera.MOUNT_PITCH)
    np.testing.assert_allclose(robot.camera_rotation_w[0], looking.as_matrix(), atol=1e-5)
