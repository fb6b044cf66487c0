"""The whole controller against the simulated robot. With `-rP`, each fault's time to damping is shown."""

import contextlib
import itertools
import json
import math
import os
import signal
import socket
import termios
import time
from pathlib import Path

import numpy as np
import pytest

import wmloco
from helpers import FLAT, refusal
from rig import DOMAIN, open_rig
from wmloco.deploy import messages, safety
from wmloco.deploy.link import Motors, Reading
from wmloco.deploy.network import Address
from wmloco.deploy.remote import Remote
from wmloco.deploy.watchdog import Watchdog
from wmloco.rehearsal.operators import keyboard
from wmloco.rehearsal.referee import Referee


@pytest.fixture
def rig(tmp_path):
    with open_rig(tmp_path / "logs") as rig:
        yield rig


def in_state(pick, **values):
    def plant(rig):
        rig.spoil_state = lambda state: vars(pick(state)).update(values) or state

    return plant


def in_frames(spoil):
    return lambda rig: setattr(rig, "spoil_frame", spoil)


def to_controller(number):
    return lambda rig: rig.controller.send_signal(number)


def to_watchdog(number):
    def plant(rig):
        pid = rig.controller.pid
        os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), number)

    return plant


def another_writer(rig):
    motors = Motors(rig.network, 5)
    rig.spoil_state = lambda state: motors.damp() or state


def whole(state):
    return state


def knee(state):
    return state.motor_state[3]


# How to plant each fault, the time-out that it must first outlast, and what the controller then says.
FAULTS = {
    "no state": (lambda rig: setattr(rig, "spoil_state", lambda _: None), safety.STATE_TIMEOUT, "no valid state"),
    "frozen state": (in_state(whole, tick=1), safety.STATE_TIMEOUT, "no valid state"),
    "no depth": (in_frames(lambda _: None), safety.DEPTH_TIMEOUT, "no valid depth"),
    "blind camera": (in_frames(np.zeros_like), safety.DEPTH_TIMEOUT, "no valid depth"),
    "NaN": (in_state(knee, dq=math.nan), 0, "NaN"),
    "tilt": (in_state(lambda state: state.imu_state, quaternion=[0.8, 0.6, 0, 0]), 0, "tilt"),
    "heat": (in_state(knee, temperature=[50, 121]), 0, "left_knee motor is too hot"),
    "motor fault": (in_state(knee, motorstate=4), 0, "fault code 4"),
    "another writer": (another_writer, 0, "another program"),
    "stop button": (in_state(whole, wireless_remote=Remote(frozenset({"select"})).pack()), 0, ""),
    "SIGINT": (to_controller(signal.SIGINT), 0, ""),
    "SIGTERM": (to_controller(signal.SIGTERM), 0, ""),
    "SIGHUP": (to_controller(signal.SIGHUP), 0, ""),
    "SIGKILL": (to_controller(signal.SIGKILL), 0, ""),
    "SIGSTOP": (to_controller(signal.SIGSTOP), safety.HEARTBEAT_TIMEOUT, "froze"),
    "watchdog killed": (to_watchdog(signal.SIGKILL), 0, "watchdog"),
    "watchdog frozen": (to_watchdog(signal.SIGSTOP), safety.HEARTBEAT_TIMEOUT, "watchdog"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_ends_in_damping_and_nothing_restarts(rig, tiny_onnx, fault):
    plant, timeout, message = FAULTS[fault]
    rig.start_policy(tiny_onnx)
    rig.commands.clear()
    planted = time.monotonic()
    plant(rig)
    rig.run(lambda: any(damping for _, damping in rig.commands), seconds=5)
    first = next(index for index, (_, damping) in enumerate(rig.commands) if damping)
    print(
        f"{fault}: damping {1000 * (rig.commands[first][0] - planted - timeout):.0f} ms after its trigger or time-out"
    )

    rig.spoil_state = rig.spoil_frame = whole
    rig.controller.send_signal(signal.SIGCONT)
    rig.run(seconds=0.6, pressing=["L1", "start", "A"])
    status, said = rig.finish()
    under_way = fault == "SIGSTOP"  # a freeze can catch one command in the middle of being sent
    assert sum(not damping for _, damping in rig.commands[first:]) <= under_way and (rig.body.gains.T == [0, 8]).all()
    assert message in said and said.count("\n") == bool(message)
    assert status == (-signal.SIGKILL if fault == "SIGKILL" else int(bool(message)))
    logged, replayed = wmloco.replay(next(rig.logs.iterdir()))
    assert len(logged) >= 3 and np.abs(logged - replayed).max() < 1e-6


def test_a_freeze_within_a_step_is_not_blamed_on_the_robot(rig):
    watchdog = Watchdog(Address("lo", DOMAIN), 5)
    with contextlib.closing(watchdog), pytest.raises(safety.Fault, match="froze"), watchdog.guard():
        time.sleep(1.5 * safety.HEARTBEAT_TIMEOUT)
        raise safety.Fault("no valid state")


def tilted_camera(pixels):
    return np.roll(pixels, 25, axis=0)


@pytest.mark.parametrize(
    ("plant", "answer", "message"),
    [
        (in_state(whole, mode_machine=4), "hoisted\n", "variant 4"),
        (in_state(whole, mode_pr=1), "hoisted\n", "mode 1 (mode_pr)"),
        (in_state(knee, motorstate=1), "hoisted\n", "fault code"),
        (lambda rig: setattr(rig, "spoil_state", lambda s: s if rig.steps % 4 == 0 else None), "", "at least 100"),
        (in_frames(lambda _: None), "hoisted\n", "no depth frames"),
        (in_frames(tilted_camera), "hoisted\n", "off its nominal mount"),
        (whole, "yes\n", "not confirmed"),
        (whole, "", "not confirmed"),
    ],
)
def test_preflight_refuses_before_any_command_or_release(rig, tiny_onnx, plant, answer, message):
    plant(rig)
    rig.launch(tiny_onnx, "--arm", answer=answer)
    rig.run(rig.ended, pressing=["L1", "start", "A"])
    status, said = rig.finish()
    assert status == 1 and message in said and not rig.commands and rig.mode == "ai"


def test_preflight_refuses_another_writer(rig, tiny_onnx):
    rig.mode = ""
    another_writer(rig)
    rig.launch(tiny_onnx, "--arm")
    assert "another program" in rig.finish()[1] and not rig.commands


def test_without_arm_the_policy_runs_and_nothing_is_sent(rig, tiny_onnx):
    rig.launch(tiny_onnx)

    def policy_ran():
        return any(
            4 in wmloco.read_log(path.parent)["stage"] for path in rig.logs.glob("*/run.json") if rig.steps % 200 == 0
        )

    rig.run(policy_ran, pressing=["L1", "start", "A"])
    rig.controller.terminate()
    assert rig.finish() == (0, "") and not rig.commands and rig.mode == "ai"
    log = next(rig.logs.iterdir())
    assert json.loads((log / "run.json").read_text())["ending"] == "stopped by SIGTERM" and len(
        wmloco.replay(log).logged
    )


def test_no_robot_is_refused_by_name(tiny_onnx):
    assert "no robot state on lo" in refusal("deploy", tiny_onnx, "--interface=lo", f"--domain={DOMAIN}", "--arm")


def test_the_robot_ignores_a_bad_crc_and_commands_before_the_release(rig):
    command = messages.position_command(5, *np.ones((3, 29)))
    rig.heed(command)
    rig.mode, command.crc = "", command.crc ^ 1
    rig.heed(command)
    assert rig.commands_heeded == 0
    command.crc ^= 1
    rig.heed(command)
    assert rig.commands_heeded == 1


def test_with_the_waist_bent_the_controller_reads_the_pelvis_as_training_does(rig):
    target, gains = rig.state.joint_position[0].numpy() + 0.3 * np.eye(29)[14], rig.body.gains
    rig.body.servo(target, gains)
    for _ in range(60):
        rig.step()
    seen = Reading.of(messages.LowState.deserialize(rig.low_state().serialize()))
    assert seen.joint_position[14] > 0.25 and abs(seen.orientation[2]) < 0.02
    for name in ("orientation", "angular_velocity_b", "joint_position", "joint_velocity"):
        np.testing.assert_array_equal(getattr(seen, name), getattr(rig.state, name)[0])


def test_every_socket_of_the_simulated_robot_is_on_loopback(rig):
    found = []
    for entry in filter(Path.is_socket, list(Path("/proc/self/fd").iterdir())):
        with socket.socket(fileno=os.dup(int(entry.name))) as copy:
            if copy.family != socket.AF_UNIX:
                device = copy.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)
                found.append(copy.getsockname()[0] == "127.0.0.1" or device == b"lo\0")
    assert len(found) >= 2 and all(found)


def test_a_stop_button_that_is_held_at_the_start_is_named(rig, tiny_onnx):
    rig.spoil_state = lambda state: vars(state).update(wireless_remote=Remote(frozenset("B")).pack()) or state
    rig.launch(tiny_onnx, "--arm")
    assert rig.finish() == (1, "wmloco: the B button is held; let go of it, and start again\n") and not rig.commands


def test_the_keyboard_works_the_remote_and_the_terminal_is_restored(rig, monkeypatch):
    keys, terminal = os.openpty()
    with os.fdopen(terminal) as stdin, os.fdopen(keys, "wb", buffering=0) as typed:
        monkeypatch.setattr("sys.stdin", stdin)
        before, operator = termios.tcgetattr(stdin), keyboard(rig, Referee(FLAT, timed=False))
        next(operator)
        typed.write(b"wwWsa 1q")
        time.sleep(0.1)
        remotes = [rig.remote for _ in itertools.islice(operator, 100)]
        assert termios.tcgetattr(stdin) == before
    assert {"R1", "L1"} in [remote.held for remote in remotes] and remotes[-1] == ({"R1"}, pytest.approx(0.4), 0.2)
