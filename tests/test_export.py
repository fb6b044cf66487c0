import json

import numpy as np
import onnx
import pytest

import wmloco
from helpers import STANDING, SameCourse, placed, refusal, tiny_config
from wmloco.deploy.runtime import OnnxPolicy
from wmloco.evaluation.actors import load_actor
from wmloco.robot import card, g1
from wmloco.robot.camera import View
from wmloco.robot.motors import Drive
from wmloco.task.environment import Environment
from wmloco.terrain.kinds import TERRAINS


def largest_difference(source, exported):
    """Over 1,000 steps that the ONNX file drives, each side keeping its own recurrent state."""
    reference, actor = load_actor(source), load_actor(exported)
    course = TERRAINS["stones"].trial(np.random.default_rng(0), "easy")
    task = tiny_config(task={"time_limit": 5.0, "rewards": {}}).task
    world = Environment(task, actor.drive, actor.view, courses := SameCourse(course), 2, seed=0, randomness=1.0)
    reference.begin(2)
    actor.begin(2)
    largest = 0.0
    for _ in range(1000):
        control = actor.act(sensors := world.sense())
        largest = max(largest, (control.joint_target - reference.act(sensors).joint_target).abs().max().item())
        world.step(control)
    assert len(courses.endings) >= 6
    print(f"ONNX against torch: {largest:.1e} rad")
    return largest


@pytest.mark.parametrize("preset", ["cpu", "paper"])
@pytest.mark.parametrize("method", ["wm-loco", "ppo"])
def test_onnx_equals_torch(preset, method, tmp_path):
    config = {"robots": 8, "learn": {"epochs": 1, "minibatches": 2}}
    run = wmloco.train(preset, method=method, config=config, steps=400, out=tmp_path / "run", quiet=True)
    assert largest_difference(run, wmloco.export(run, out=tmp_path / "policy.onnx")) < 1e-4


def test_torque_rebuilt_from_the_card_equals_the_simulators(monkeypatch):
    unique = np.stack([20 + np.arange(29.0), 0.5 + np.arange(29.0) / 50])
    monkeypatch.setattr(Drive, "gains", property(lambda _: unique))
    described, physics = (
        card.make_card(Drive(), View(), 1.0, 1.0),
        placed([[0, 0, 9, *STANDING[3:]]]),
    )
    rng, batch = np.random.default_rng(0), physics.batch
    error, speed = rng.uniform(-0.05, 0.05, 29), rng.uniform(-1, 1, 29)
    for name, pose, e, v in zip(described.joints, described.default_pose, error, speed, strict=True):
        batch.actuator(name).ctrl, batch.joint(name).qvel = pose + e, v
    batch.bind("qfrc_actuator")
    batch.forward()
    found = [batch.qfrc_actuator[0, physics.layout.model.joint(name).dofadr[0]] for name in described.joints]
    np.testing.assert_allclose(found, np.array(described.kp) * error - np.array(described.kd) * speed, atol=1e-4)


def test_the_file_is_valid_and_says_what_it_is(tiny_onnx):
    model = onnx.load(tiny_onnx)
    onnx.checker.check_model(model, full_check=True)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert json.loads(metadata["origin"])["steps"] == 160 and json.loads(metadata["config"])["robots"] == 8
    described = OnnxPolicy(tiny_onnx).card
    assert described.joints == g1.JOINTS and (described.control_dt, described.camera.steps_per_frame) == (0.02, 5)
    assert b".py" not in b"".join(node.SerializeToString() for node in model.graph.node)


def test_a_run_sheltered_on_every_terrain_does_not_count_as_randomised():
    sheltered = dict.fromkeys(tiny_config().task.curriculum.shares, 0.5)
    assert tiny_config(task={"curriculum": {"exposure": sheltered}}).randomness_at(0) == 0.5
    assert tiny_config(task={"curriculum": {"exposure": {"beam": 0.5}}}).randomness_at(0) == 1


def test_eval_gives_the_same_for_the_file_as_for_the_run(tiny_run, tiny_onnx):
    a, b = (
        wmloco.evaluate(policy, terrains="flat", tiers="easy", episodes=3, stress=True)
        for policy in (tiny_run, tiny_onnx)
    )
    assert a == b


def test_a_cut_foreign_newer_or_edited_file_is_refused_by_name(tiny_onnx, tmp_path):
    def with_metadata(**changes):
        model = onnx.load(tiny_onnx)
        onnx.helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | changes)
        return model.SerializeToString()

    good, path = tiny_onnx.read_bytes(), tmp_path / "bad.onnx"
    for data, message in (
        (good[: len(good) // 2], "not a whole ONNX"),
        (b"", "not a whole ONNX"),
        (with_metadata(format="other"), "not a wmloco policy"),
        (with_metadata(version="2"), "version 2"),
        (good.replace(b'"kp": [40.', b'"kp": [90.'), "edited"),
        (good[:500_000] + bytes([good[500_000] ^ 64]) + good[500_001:], "damaged"),
    ):
        path.write_bytes(data)
        for command in (["eval", path], ["deploy", path, "--interface", "lo", "--arm"]):
            assert message in (said := refusal(*command)) and "bad.onnx" in said
