"""The controller, as a process of its own, against a simulated robot in this one. All of it is on loopback."""

import contextlib
import os
import subprocess
import sys
import time

from helpers import FLAT
from wmloco.deploy.network import Address, Network
from wmloco.deploy.remote import Remote
from wmloco.rehearsal.robot import SimulatedG1
from wmloco.rehearsal.session import run_in_real_time

ROBOT_PYTHON = os.environ.get("WMLOCO_ROBOT_PYTHON", sys.executable)
DOMAIN = 10 + os.getpid() % 80


class Rig(SimulatedG1):
    """Notes every command that reaches it. A test may replace `spoil_state` and `spoil_frame`; None sends nothing."""

    def __init__(self, network, course, logs):
        super().__init__(network, course)
        self.network, self.logs, self.commands, self.controller = network, logs, [], None
        self.spoil_state = self.spoil_frame = lambda message: message

    def heed(self, command):
        self.commands.append((time.monotonic(), all(m.kp == 0 and m.kd == 8 for m in command.motor_cmd[:29])))
        super().heed(command)

    def send_state(self, state):
        if self.spoil_state(state) is not None:
            super().send_state(state)

    def send_frame(self, pixels):
        if (pixels := self.spoil_frame(pixels)) is not None:
            super().send_frame(pixels)

    def launch(self, *arguments, answer="hoisted\n"):
        options = f"--interface=lo --domain={DOMAIN}".split()
        command = [ROBOT_PYTHON, "-m", "wmloco", "deploy", *arguments, *options, "--logs", self.logs]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.controller = subprocess.Popen(command, text=True, **pipes)
        self.controller.stdin.write(answer)
        self.controller.stdin.close()

    def run(self, until=lambda: False, seconds=40.0, pressing=()):
        """Pulses the buttons in `pressing`, one after another."""

        def script():
            deadline, step = time.monotonic() + seconds, 0
            while not until() and time.monotonic() < deadline:
                self.remote, step = (
                    Remote(frozenset(pressing[step // 5 % len(pressing) :][:1] if pressing else ())),
                    step + 1,
                )
                yield

        run_in_real_time(self, script())
        self.remote = Remote()

    def start_policy(self, policy):
        """The robot stays on its hoist, so that any policy will do."""
        self.launch(policy, "--arm")
        self.run(
            lambda: self.ended() or (40 < self.body.gains[0, 0] < 41 and not self.mode), pressing=["L1", "start", "A"]
        )
        self.run(seconds=0.2)
        assert not self.ended(), self.controller.stderr.read()

    def ended(self):
        return self.controller.poll() is not None

    def finish(self):
        """The controller's exit status, and its error message."""
        self.run(self.ended)
        return self.controller.poll(), self.controller.stderr.read() if self.ended() else ""


@contextlib.contextmanager
def open_rig(logs, course=FLAT):
    with contextlib.closing(Network(Address("lo", DOMAIN))) as network:
        rig = Rig(network, course, logs)
        try:
            yield rig
        finally:
            if rig.controller:
                rig.controller.kill()
                rig.controller.stdout.close()
                rig.controller.stderr.read()  # which ends when the watchdog has gone too
                rig.controller.stderr.close()
                rig.controller.wait()
