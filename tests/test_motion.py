"""Motion files, the built-in gaits and the motion prior."""

import os
import pickle
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import wmloco
from helpers import TINY, refusal, tensor, tiny_config
from test_runs import Trap
from wmloco.learn.checkpoint import read_checkpoint
from wmloco.learn.prior import reference_frames
from wmloco.learn.trainer import Trainer
from wmloco.motion.files import read_motions
from wmloco.motion.gaits import GAITS, Gait, built_in_clips, perform
from wmloco.motion.kinematics import link_pose
from wmloco.motion.measures import measure
from wmloco.nets.discriminator import Discriminator, motion_frame
from wmloco.robot import g1
from wmloco.robot.motors import Drive
from wmloco.sim.model import build_model

WALK = perform(Gait(0.8, yaw_rate=0.6))
ISAAC = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24, 18, 25, 19, 26, 20, 27, 21, 28]
NAMES = np.array([f"{joint}_joint" for joint in g1.JOINTS])


def table(clip=WALK, wxyz=False):
    return np.hstack([clip.position, clip.rotation.as_quat(scalar_first=wxyz), clip.joints])


def bodies():
    """MuJoCo's own positions and quaternions of the 30 links."""
    model, poses = build_model("reference", Drive()), []
    data = mujoco.MjData(model)
    for data.qpos in table(wxyz=True):
        mujoco.mj_kinematics(model, data)
        poses.append(np.hstack([data.xpos, data.xquat])[1:])
    return np.split(np.array(poses), [3], axis=2)


def write(path, kind):
    position, quaternion = bodies()
    breadth_first, torso, shuffled = [0, *np.add(ISAAC, 1)], 1 + g1.JOINTS.index(g1.TORSO), np.arange(29)[::-1]
    if kind in ("lafan1", "kimodo"):
        np.savetxt(path := path.with_suffix(".csv"), table(wxyz=kind == "kimodo"), delimiter=",")
    elif kind.startswith("gmr"):
        root = {"fps": np.float64(50), "root_pos": WALK.position, "root_rot": WALK.rotation.as_quat()}
        contents = root | {"dof_pos": np.asfortranarray(WALK.joints), "local_body_pos": None, "link_body_list": ["a"]}
        (path := path.with_suffix(".pkl")).write_bytes(pickle.dumps(contents, protocol=int(kind[-1])))
    else:
        waist = np.where([name.startswith("waist") for name in g1.JOINTS], -1, 1)
        arrays = {
            "mjlab": {"joint_pos": WALK.joints, "body_pos_w": position, "body_quat_w": quaternion},
            "beyondmimic": {
                "joint_pos": WALK.joints[:, ISAAC],
                "body_pos_w": position[:, breadth_first],
                "body_quat_w": quaternion[:, breadth_first],
            },
            "holosoma": {"joint_pos": table(wxyz=True), "joint_names": NAMES, "body_pos_w": position},
            "instinct": {
                "joint_names": NAMES[shuffled],
                "joint_pos": (WALK.joints * waist)[:, shuffled],
                "base_pos_w": position[:, torso],
                "base_quat_w": quaternion[:, torso],
            },
        }[kind]
        np.savez(path := path.with_suffix(".npz"), **arrays, **{"framerate" if kind == "instinct" else "fps": [50]})
    return path


def test_the_kinematics_are_mujocos():
    position, quaternion = bodies()
    for index, link in enumerate(g1.LINKS):
        at, turn = link_pose(link.name, WALK.joints)
        np.testing.assert_allclose(WALK.position + WALK.rotation.apply(at), position[:, index], atol=1e-5)
        theirs = Rotation.from_quat(quaternion[:, index], scalar_first=True).as_matrix()
        np.testing.assert_allclose(WALK.rotation.as_matrix() @ turn, theirs, atol=1e-5)


@pytest.mark.parametrize(
    "kind", ["lafan1", "kimodo", "gmr2", "gmr4", "gmr5", "mjlab", "beyondmimic", "holosoma", "instinct"]
)
def test_every_format_gives_the_same_motion(tmp_path, kind):
    (clip,) = read_motions([write(tmp_path / "walk", kind)], csv_rate=50)
    np.testing.assert_allclose(clip.joints, WALK.joints, atol=1e-5)
    np.testing.assert_allclose(clip.position, WALK.position, atol=1e-5)
    assert (clip.rotation.inv() * WALK.rotation).magnitude().max() < 1e-4


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_a_csv_as_people_save_it(tmp_path, separator):
    order = [*range(7), *range(35, 6, -1)]
    header = np.array(["X", "Y", "Z", "qx", "qy", "qz", "qw", *map(str.upper, NAMES)])[order]
    rows = [separator.join(f"{value:.6f}" for value in row[order]) for row in table()]
    rows = [row.replace(".", ",") for row in rows] if separator == ";" else rows
    lines = ["My walk", "", separator.join(header), *rows[:9], separator * 35, *rows[9:], ""]
    (tmp_path / "WALK.CSV").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    (clip,) = read_motions([tmp_path], csv_rate=50)
    np.testing.assert_allclose(table(clip), table(), atol=1e-5)


def test_another_frame_rate_gives_the_same_motion_and_joined_clips_are_split(tmp_path):
    np.savetxt(tmp_path / "two.csv", np.vstack([table()[::2], table()[:3], table()[-60::2]]), delimiter=",")
    first, second = read_motions([tmp_path / "two.csv"], csv_rate=25)
    assert (len(first.joints), len(second.joints)) == (149, 59)
    np.testing.assert_allclose(first.joints, WALK.joints[:149], atol=0.06)


@pytest.mark.parametrize("wxyz", [False, True])
def test_a_quaternion_order_is_told_from_the_feet_or_else_asked_for(tmp_path, wxyz):
    straight, path = perform(Gait(0.8)), tmp_path / "walk.csv"  # either order leaves this robot upright
    np.savetxt(path, table(straight, wxyz), delimiter=",")
    assert (read_motions([path], 50)[0].rotation.inv() * straight.rotation).magnitude().max() < 1e-6
    np.savetxt(path, [[0, 0, 0.76, 0, 0, 0, 1, *g1.DEFAULT_POSE]] * 30, delimiter=",")
    assert "say which with --quaternion" in refusal("train", "--motions", path, "--steps=1", "--out", tmp_path / "run")
    (clip,) = read_motions([path], quaternion="wxyz" if wxyz else "xyzw")
    assert clip.rotation[0].magnitude() == pytest.approx(np.pi * wxyz)


def test_bad_files_are_refused_by_file_and_row(tmp_path):
    def refused(name, save):
        save(tmp_path / name)
        with pytest.raises(wmloco.WmlocoError, match=name) as error:
            read_motions([tmp_path / name])
        return str(error.value)

    def csv(values):
        return refused("bad.csv", lambda path: np.savetxt(path, values, delimiter=",", header="a title"))

    nan, degrees, trap = table(), table(), Trap(tmp_path / "sprung")
    nan[6, 20], degrees[:, 7:] = np.nan, np.degrees(WALK.joints)
    assert "row 8 holds a NaN" in csv(nan) and "row 2: left_hip_pitch is" in csv(degrees)
    assert "row 1: could not" in refused("na.csv", lambda path: path.write_text("#N/A" + ",0" * 35))
    assert "row 2 has 30 values" in csv(table()[:, :30])
    assert "too few frames" in csv(table()[:5]) and "too few frames" in csv(table()[:0])
    assert "would run" in refused("trap.pkl", lambda path: path.write_bytes(pickle.dumps({"fps": trap})))
    assert "not a whole pickle" in refused("cut.pkl", lambda path: path.write_bytes(pickle.dumps({"a": nan})[:999]))
    assert "objects are not read" in refused("trap.npz", lambda path: np.savez(path, fps=np.array([trap])))
    other = {"fps": 50, "joint_pos": table(wxyz=True)[:, :30], "joint_names": NAMES[:23]}
    assert "right_shoulder_roll is not among" in refused("other.npz", lambda path: np.savez(path, **other))
    assert not trap.path.exists()


def test_built_in_gaits_keep_their_stance_feet_planted_and_their_joints_in_range():
    for gait, clip in zip(GAITS, built_in_clips(), strict=True):
        soles = clip.soles()[:, 0]
        cycle = np.arange(len(soles)) / clip.rate * gait.cadence % 1
        flat = (cycle > 0.11) & (cycle < gait.duty_factor - 0.19)
        assert np.abs(soles[flat, 2]).max() < 0.005 and (clip.sole_speeds()[flat[1:] & flat[:-1], 0] < 0.05).all(), gait
        assert soles[:, 2].min() > -0.005 and soles[:, 2].max() > 0.9 * gait.lift
        assert ((clip.joints >= g1.JOINT_RANGE[:, 0]) & (clip.joints <= g1.JOINT_RANGE[:, 1])).all()


@pytest.mark.skipif("WMLOCO_MOTIONS" not in os.environ, reason="WMLOCO_MOTIONS names no folder of recorded walks")
@pytest.mark.parametrize("name", ["twist2_walk_01.csv", "twist2_walk_04.csv", "kimodo_walk_wxyz.csv"])
def test_built_in_gaits_resemble_recorded_walks(name):
    recorded = measure(read_motions([Path(os.environ["WMLOCO_MOTIONS"], name)])[0])
    ours = measure(perform(Gait(recorded.speed)))
    assert ours[1:3] == pytest.approx(recorded[1:3], rel=0.1)
    assert all(ours.joint_ranges[j] == pytest.approx(recorded.joint_ranges[j], rel=0.5) for j in ("hip_pitch", "knee"))


def test_a_frame_is_in_the_pelvis_frame():
    turn = Rotation.from_euler("xyz", [0.2, -0.3, 2.0])
    quaternion, still = tensor([turn.as_quat(scalar_first=True)]), torch.zeros(1, 29)
    frame = motion_frame(quaternion, tensor([[1, 2, 3]]), still[:, :3], tensor([g1.DEFAULT_POSE]), still, 12)[0]
    expected = [*3 * (turn.inv().apply([0, 0, 1]) - [0, 0, 1]), *turn.inv().apply([1, 2, 3]), *[0] * 27]
    assert frame.tolist() == pytest.approx(expected, abs=1e-5)


def test_the_discriminators_reward_and_losses_by_hand():
    discriminator = Discriminator(1, [])
    discriminator.layers[0].weight.data.fill_(0.1)
    windows = tensor([1, 0, -1, 5])[:, None, None].expand(4, 10, 1)  # each scores its own value
    assert discriminator.reward(windows).tolist() == pytest.approx([1, 0.75, 0, 0], abs=1e-6)
    losses = discriminator.losses(windows[:2], windows[:2], tensor([1, 0]))
    assert [loss.item() for loss in losses] == pytest.approx([(0.5 + 4) / 2, 10 * 0.1**2])


def test_the_prior_learns_to_pay_the_reference_more_than_a_flailing_robot():
    trainer = Trainer(tiny_config(task={"rewards": {"motion_prior": 1}}, prior={"share": 2, "minibatches": 40}))
    rollout = trainer.collector.collect(trainer.policy, 30)
    assert not rollout.motion.judged[:9].any() and rollout.motion.judged[9].any()
    for _ in range(4):
        trainer.prior.update(rollout, trainer.collector.generator)
    frames, starts = reference_frames(trainer.config)
    reference = trainer.prior.discriminator.reward(frames[starts[:, None] + torch.arange(10)])
    assert reference.mean() > 0.8 and trainer.prior.reward(rollout)[rollout.motion.judged].mean() < 0.5


def test_a_run_keeps_its_motions_and_resumes_without_their_files(tmp_path):
    path = write(tmp_path / "walk", "mjlab")
    run = wmloco.train(config=TINY, method="ppo", motions=path, steps=80, out=tmp_path / "run", quiet=True)
    path.unlink()
    state = read_checkpoint(wmloco.train(resume=run, steps=160, quiet=True)).training
    assert state["steps"] == 160 and state["prior"]["frames"].shape == (2 * len(WALK.joints), 9 + 2 * 12)
