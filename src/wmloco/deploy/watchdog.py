"""A second process that damps the robot if the controller dies or freezes. Each of the two watches the other.

The controller writes a byte to the watchdog at every step, and the watchdog echoes it. Silence or a closed pipe trips
the watchdog for good: it stops echoing, and sends damping until a second after the controller has gone.
"""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from wmloco.deploy.link import Motors
from wmloco.deploy.network import Address, Network
from wmloco.deploy.safety import HEARTBEAT_TIMEOUT, Fault

DAMPING_TIME, DAMPING_PERIOD = 1.0, 0.01
_START_TIMEOUT = 20.0
_TRIP = b"!"


class Watchdog:
    """The controller's end. The watchdog sends nothing to the robot until `guard` has been used."""

    def __init__(self, address: Address, mode_machine: int) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, address.interface, str(address.domain), str(mode_machine)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            cwd=Path(__file__).parents[2],  # so that it runs this very code
            start_new_session=True,  # so that Ctrl-C, Ctrl-Z and a closed terminal do not reach it
        )
        assert self._process.stdin and self._process.stdout
        self._beats, self._echoes = self._process.stdin, self._process.stdout
        self._beaten: float | None = None
        if not (select.select([self._echoes], [], [], _START_TIMEOUT)[0] and self._echoes.read(1)):
            self._process.kill()
            raise Fault("the watchdog did not start")
        os.set_blocking(self._echoes.fileno(), False)

    @contextlib.contextmanager
    def guard(self) -> Iterator[None]:
        """Work out each command within this. Raises `Fault` if the watchdog may have tripped, or is itself gone.

        A freeze makes the robot's state look stale too, so this fault replaces any that is raised within.
        """
        self._beat()
        try:
            yield
        finally:
            self._beat()

    def _beat(self) -> None:
        echoes, now = self._echoes.read(4096), time.monotonic()
        if self._beaten is None:
            self._beaten = self._echoed = now
        if now - self._beaten > HEARTBEAT_TIMEOUT:
            raise Fault(f"the controller froze for {now - self._beaten:.2f} s")
        if echoes:
            self._echoed = now
        if echoes == b"" or _TRIP in (echoes or b"") or now - self._echoed > HEARTBEAT_TIMEOUT:
            raise Fault("the watchdog has tripped or stopped")
        with contextlib.suppress(BrokenPipeError):  # the next beat finds it gone
            self._beats.write(b".")
        self._beaten = now

    def close(self) -> None:
        """After the controller's own damping, the watchdog has nothing left to do."""
        self._process.kill()
        self._process.wait()
        self._beats.close()
        self._echoes.close()


def _watch(address: Address, mode_machine: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # it ends with its controller, even if both are told to at once
    network = Network(address)
    motors = Motors(network, mode_machine)
    while not motors.heard:
        if _listen(0.01) == b"":
            return
    _say(b".")
    if not _listen(None):
        return
    while _listen(HEARTBEAT_TIMEOUT):
        _say(b".")
    _say(_TRIP)
    gone_at = float("inf")
    while time.monotonic() < gone_at + DAMPING_TIME:
        motors.damp()
        time.sleep(DAMPING_PERIOD)
        if _listen(0) == b"":
            gone_at = min(gone_at, time.monotonic())


def _listen(timeout: float | None) -> bytes | None:
    """What the controller wrote; None after silence, and b"" once it has gone."""
    return os.read(0, 4096) if select.select([0], [], [], timeout)[0] else None


def _say(word: bytes) -> None:
    with contextlib.suppress(OSError):
        os.write(1, word)


if __name__ == "__main__":
    _watch(Address(sys.argv[1], int(sys.argv[2])), int(sys.argv[3]))
