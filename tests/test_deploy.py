"""The controller's parts, without a network or a clock."""

import dataclasses
import math
import struct
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from helpers import FLAT, STANDING, placed, refusal, tensor
from wmloco.deploy import messages
from wmloco.deploy.cameras import RealSense
from wmloco.deploy.frames import Frame, Resampler, floor_normal
from wmloco.deploy.link import Reading
from wmloco.deploy.pilot import Pilot, Stage
from wmloco.deploy.preflight import mount_error
from wmloco.deploy.remote import Remote
from wmloco.deploy.runtime import OnnxPolicy
from wmloco.deploy.safety import Fault, check_robot
from wmloco.errors import WmlocoError
from wmloco.evaluation.actors import load_actor
from wmloco.rehearsal.robot import LENS
from wmloco.robot import g1
from wmloco.robot.camera import View
from wmloco.robot.card import make_card
from wmloco.robot.motors import Drive
from wmloco.robot.signals import Sensors
from wmloco.sim.depth import DepthCamera, Scene
from wmloco.terrain.segments import Flat, Stairs, build_course

CARD, DEPTH = make_card(Drive(), View(), 1.0, 1.0), np.full(View().shape, 1.3, np.float32)


def reading(*buttons, forward=0.0, turn=0.0, **changes):
    still = (np.array(values, np.float32) for values in ([1, 0, 0, 0], [0] * 3, g1.DEFAULT_POSE, [0] * 29))
    remote = Remote(frozenset(buttons), forward, turn)
    return Reading(0.0, 5, 0, *still, np.full((29, 2), 40), np.zeros(29, int), remote)._replace(**changes)


def raw_frame(scene, course, lens=LENS):
    depth = DepthCamera(lens.rays()).render(scene, tensor([course.boxes]), torch.ones(1))[0].numpy()
    return Frame(0, 0.0, lens, (depth / lens.scale).round().astype(np.uint16))


def bitwise_crc(data):
    value = 0xFFFFFFFF
    for (word,) in struct.iter_unpack("<I", data):
        value ^= word
        for _ in range(32):
            value = (value << 1 ^ 0x04C11DB7 * (value >> 31)) & 0xFFFFFFFF
    return value


@given(st.lists(st.integers(0, 2**32 - 1), max_size=20))
def test_crc_equals_the_bitwise_definition(words):
    data = struct.pack(f"<{len(words)}I", *words)
    assert messages.crc(data) == bitwise_crc(data)


def test_crc_vectors_and_struct_layouts():
    assert messages.crc(struct.pack("<I", 0x12345678)) == 0xDF8A8A2B
    assert messages.position_command(5, *(np.full(29, value) for value in (0.25, 40, 2))).crc == 0xB288A05C
    state = messages.LowState.deserialize(b"\0\1\0\0" + bytes(2100))
    assert messages.state_crc(state) == 0xD64BB04A
    image = bytearray(2088)
    state.tick, state.imu_state.temperature, state.motor_state[2].motorstate = 7, 8, 9
    state.wireless_remote = bytes([0, 0, 10, *[0] * 37])
    image[12], image[16 + 52], image[72 + 2 * 56 + 36], image[2034] = 7, 8, 9, 10
    assert messages.state_crc(state) == bitwise_crc(image)


def test_the_remotes_bytes():
    data = bytes([0x55, 0x51, 0b1, 0b10]) + struct.pack("<5f", 0.1, 0.25, 0.3, 0.4, 0.5) + bytes(16)
    assert Remote.unpack(data) == Remote(frozenset({"R1", "B"}), forward=0.5, turn=-0.25)
    assert Remote.unpack(Remote.unpack(data).pack()) == Remote.unpack(data)


@pytest.mark.parametrize("lens", [LENS, LENS._replace(fx=247.0, fy=246.0, cx=236.0, cy=134.0, scale=1e-4)])
def test_a_raw_frame_gives_the_training_render(lens):
    course = build_course([Flat(0.7), Stairs(4, 0.15, 0.25)])
    scene = Scene.of(placed([[0, 0.8, *STANDING[2:]]]).read())
    expected = DepthCamera(View().rays()).render(scene, tensor([course.boxes]), torch.ones(1))[0].numpy()
    pixels = raw_frame(scene, course, lens).pixels
    pixels[np.random.default_rng(0).random(pixels.shape) < 0.1] = 0
    error = np.abs(Resampler(lens, View())(pixels) - expected)
    assert np.median(error) < 0.002 and (error > 0.015).mean() < 0.02  # the rest lie on edges
    assert not Resampler(lens, View())(0 * pixels).any()


def test_a_narrow_camera_and_a_view_without_a_floor_are_refused():
    with pytest.raises(WmlocoError, match="narrower"):
        Resampler(LENS._replace(fx=400, fy=400), View())
    for pixels in (np.zeros((270, 480)), np.random.default_rng(0).integers(500, 2500, (270, 480))):
        with pytest.raises(WmlocoError, match="no level floor"):
            floor_normal(Frame(0, 0.0, LENS, pixels))


@pytest.mark.parametrize(("pitch", "roll"), [(0, 0), (3, 0), (0, -2), (-4, 1.5)])
def test_preflight_recovers_a_planted_camera_error_with_the_pelvis_tilted_and_the_waist_bent(pitch, roll):
    joints = g1.DEFAULT_POSE.copy()
    joints[12:15] = 0.4, 0.05, 0.15
    tilt = Rotation.from_euler("ZYX", [1.0, 0.08, -0.05]).as_quat(scalar_first=True)
    scene = Scene.of(placed([[0, 0, 0.85, *tilt, *joints]]).read())
    angles = Rotation.from_matrix(scene.camera_rotation_w[0].numpy()).as_euler("ZYX") + np.radians([0, pitch, roll])
    scene.camera_rotation_w = tensor([Rotation.from_euler("ZYX", angles).as_matrix()])
    frame = raw_frame(scene, FLAT)
    frame.pixels[:] += np.random.default_rng(0).integers(0, 10, frame.pixels.shape, np.uint16)
    frame.pixels[200:, 150:220] = 600  # a box on the floor
    found = mount_error(frame, reading(orientation=tilt, joint_position=joints), CARD)
    assert np.degrees(found) == pytest.approx([pitch, roll], abs=0.2)


def test_realsense_frames_and_intrinsics_through_a_software_device():
    rs = pytest.importorskip("pyrealsense2", reason="pyrealsense2 needs libusb-1.0", exc_type=ImportError)
    device, stream, lens = rs.software_device(), rs.video_stream(), rs.intrinsics()
    sensor = device.add_sensor("Depth")
    lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = 480, 270, 241, 242, 238, 133
    stream.type, stream.fmt, stream.width, stream.height = rs.stream.depth, rs.format.z16, 480, 270
    stream.fps, stream.bpp, stream.uid, stream.intrinsics = 60, 2, 0, lens
    profile = sensor.add_video_stream(stream)
    sensor.add_read_only_option(rs.option.depth_units, 0.0005)
    camera = RealSense(sensor)
    assert camera.poll() is None
    pixels = np.arange(270 * 480).astype(np.uint16).reshape(270, 480)
    for number in (6, 7):
        sent = rs.software_video_frame()
        sent.pixels, sent.stride, sent.bpp, sent.frame_number = pixels, 960, 2, number
        sent.profile = profile.as_video_stream_profile()
        sensor.on_video_frame(sent)
    time.sleep(0.1)
    frame = camera.poll()
    camera.close()
    assert frame.number == 7 and (frame.pixels == pixels).all()
    assert frame.intrinsics == pytest.approx((480, 270, 241, 242, 238, 133, 0.0005))


def running_pilot(path):
    pilot = Pilot(OnnxPolicy(path))
    for buttons in ([], ["L1"], ["start"], *[[]] * 101):
        pilot.step(reading(*buttons), DEPTH)
    return pilot


def test_each_stage_needs_its_own_fresh_press(tiny_onnx):
    pilot, bent = Pilot(OnnxPolicy(tiny_onnx)), np.float32(g1.DEFAULT_POSE + 0.3 * np.eye(29)[3])
    for buttons in (["L1"], ["L1"], ["start"], ["A"]):  # L1 was already down when the controller started
        assert pilot.step(reading(*buttons), DEPTH) is None and pilot.stage == Stage.WAITING
    for buttons in (["L1"], ["A"]):
        assert pilot.step(reading(*buttons), DEPTH) is None and pilot.stage == Stage.DAMPING
    knee = [pilot.step(reading("start", "A", joint_position=bent), DEPTH).target[3] for _ in range(150)]
    assert pilot.stage == Stage.STANDING and np.abs(np.diff([bent[3], *knee])).max() < 0.005
    assert knee[49] == pytest.approx(0.669 + 0.15) and knee[99] == pytest.approx(0.669)


@pytest.mark.parametrize(
    ("remote", "expected"),
    [
        (reading(forward=1, turn=1), [0, 0]),
        (reading("R1", forward=0.5, turn=-0.25), [0.5, -0.25]),
        (reading("R1", forward=7, turn=-7), [1, -1]),
        (reading("R1", forward=-1, turn=0.05), [0, 0]),
    ],
)
def test_the_robot_moves_only_while_the_button_is_held_and_at_most_at_one_metre_a_second(tiny_onnx, remote, expected):
    pilot = running_pilot(tiny_onnx)
    pilot.step(remote, DEPTH)
    assert pilot.inputs["command"].tolist() == [expected]


def test_a_ramp_unique_to_each_input_gives_the_targets_of_training(tiny_run, tiny_onnx):
    pilot, actor = running_pilot(tiny_onnx), load_actor(tiny_run)
    actor.begin(1)
    for step in range(12):
        values = (0.002 * (step + 1) * np.arange(1, 66)).astype(np.float32)
        measured = np.float32([1, 0, 0, 0]) + values[:4], values[4:7], values[7:36], values[36:]
        fields = dict(zip(Sensors._fields[2:6], measured, strict=True))
        hold = pilot.step(reading("A", "R1", forward=0.5, **fields), DEPTH + 0.01 * step)
        sensors = Sensors(torch.tensor([step == 0]), *(tensor([v]) for v in ([0.5, 0], *measured, DEPTH + 0.01 * step)))
        np.testing.assert_allclose(hold.target, actor.act(sensors).joint_target[0], atol=1e-5)
    np.testing.assert_allclose([hold.kp, hold.kd], Drive().gains)


def test_a_nan_from_the_policy_is_a_fault(tiny_onnx):
    with pytest.raises(Fault, match="NaN"):
        running_pilot(tiny_onnx).step(reading("A", angular_velocity_b=np.float32([np.nan, 0, 0])), DEPTH)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"orientation": np.array([math.cos(0.5), 0, math.sin(0.5), 0])}, "tilt is 57 degrees"),
        ({"orientation": np.zeros(4)}, "unit length"),
        ({"temperature": np.tile([86, 40], (29, 1))}, "left_hip_pitch motor is too hot"),
        ({"joint_position": 4 * np.eye(29)[9]}, "right_knee motor is outside its range"),
        ({"forward": math.nan}, "NaN"),
    ],
)
def test_faults_are_named(changes, message):
    check_robot(reading(orientation=np.array([0, 0.1, 0, 0.995])), CARD)  # facing backward is no tilt
    with pytest.raises(Fault, match=message):
        check_robot(reading(**changes), CARD)


def test_a_missing_interface_and_the_robots_domain_are_refused(tiny_onnx):
    assert "unknown network interface 'nosuch0'" in refusal("deploy", tiny_onnx, "--interface", "nosuch0")
    assert "real robot's" in refusal("sim-robot", "--domain", 0)


def test_a_policy_trained_without_randomisation_is_not_armed_on_hardware(tiny_onnx, monkeypatch):
    policy = OnnxPolicy(tiny_onnx)
    assert policy.card.randomness == 1
    policy.card = dataclasses.replace(policy.card, randomness=0.5)
    monkeypatch.setattr("socket.if_nameindex", lambda: [(9, "made-up0")])
    monkeypatch.setattr("wmloco.deploy.controller.OnnxPolicy", lambda _: policy)
    monkeypatch.setattr("wmloco.deploy.controller.Network", None)
    assert "not fit for hardware" in refusal("deploy", "--interface=made-up0", "--arm")


def test_messages_announce_the_types_that_the_robots_cyclone_knows():
    """The hashes are those that cyclonedds 0.10.2 computes."""
    known = {
        messages.LowCmd: "42b0283aa7e1bb592ec898a0dbed",
        messages.LowState: "2be9706c9587e8d8afd8bfc6de7b",
        messages.Request: "c47a4429fcbf539486498753c48f",
        messages.Response: "d1c32cc02214901a464a6c51325d",
    }
    assert {kind: bytes(kind.__idl__.get_type_id().equivalence_hash).hex() for kind in known} == known


def test_the_controller_imports_none_of_the_training_stack():
    program = "import sys, wmloco.cli, wmloco.deploy.controller; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "onnxruntime" in loaded and not {"torch", "mujoco", "numba", "onnx", "PIL"} & set(loaded)
