"""The controller: preflight, the operator's consent, the control loop, and damping at its end whatever happens."""

import contextlib
import gc
import sys
import time
from pathlib import Path

from wmloco.deploy import preflight
from wmloco.deploy.cameras import Camera, RealSense, SimulatedCamera
from wmloco.deploy.link import Listener, MotionSwitcher, Motors
from wmloco.deploy.log import Log
from wmloco.deploy.network import Address, Network
from wmloco.deploy.pilot import PROMPTS, Pilot, Stage
from wmloco.deploy.runtime import OnnxPolicy
from wmloco.deploy.safety import STATE_TIMEOUT, Fault, Stop
from wmloco.deploy.senses import Senses
from wmloco.deploy.watchdog import DAMPING_PERIOD, DAMPING_TIME, Watchdog
from wmloco.errors import WmlocoError
from wmloco.interrupts import noted_signals

CONSENT = "hoisted"
_LONGEST_DAMPING = 10.0  # seconds, for a robot that has gone silent
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP")  # only noted, so that none can cut damping short


def run_controller(
    policy: str | Path | None = None,
    *,
    interface: str,
    arm: bool = False,
    domain: int | None = None,
    logs: str | Path = "logs",
) -> Path:
    """Run an ONNX policy on the G1 at `interface`; on "lo", that is `wmloco sim-robot`. Returns the log's folder.

    Without `arm`, everything runs but nothing is sent to the motors. A fault raises `WmlocoError` after damping.
    """
    runner, address = OnnxPolicy(policy), Address.on(interface, domain)
    card = runner.card
    if arm and not address.simulated and card.randomness < 1:
        raise WmlocoError("this policy's training did not end with full randomness, so it is not fit for hardware")
    with contextlib.ExitStack() as stack:
        network = stack.enter_context(contextlib.closing(Network(address)))
        listener, switcher = Listener(network), MotionSwitcher(network)
        _say("Simulated robot." if address.simulated else f"Real robot on {interface}.")
        _say(preflight.check_state(listener, card, f"{interface}, domain {address.domain}"))
        camera: Camera = SimulatedCamera(network) if address.simulated else RealSense()
        stack.callback(camera.close)
        found, frame = preflight.check_camera(camera, listener, card)
        senses = Senses(listener, camera, frame, card)
        _say(found)
        preflight.check_writers(listener, allowed=int(bool(switcher.active_mode())))
        log, ending = Log(Path(logs), runner, {"armed": arm, **vars(address)}), "an error"
        try:
            motors = watchdog = None
            if arm:
                _ask_for_consent()
                watchdog = stack.enter_context(contextlib.closing(Watchdog(address, card.mode_machine)))
                switcher.release()
                motors = Motors(network, card.mode_machine)
                preflight.check_writers(listener)
            else:
                _say("Dry run: no motor command is sent without --arm.")
            with noted_signals(_SIGNALS) as signals:
                _control(Pilot(runner), senses, motors, watchdog, log, signals)
        except Stop as stop:
            ending = f"stopped by {stop}"
            _say(f"The run was {ending}.")
        except WmlocoError as error:
            ending = str(error)
            raise
        finally:
            log.close(ending)
            _say(f"The log in {log.folder} is cut short: {log.error}" if log.error else f"Log: {log.folder}")
    return log.folder


def _control(
    pilot: Pilot, senses: Senses, motors: Motors | None, watchdog: Watchdog | None, log: Log, signals: list[str]
) -> None:
    """Ends only by an exception."""
    gc.freeze()  # or one full collection could take longer than a step
    shown, due = None, time.monotonic()
    try:
        while not signals:
            with watchdog.guard() if watchdog else contextlib.nullcontext():
                hold = pilot.step(senses.poll(), senses.depth)
            if motors:
                if senses.listener.other_writers():
                    raise Fault(preflight.OTHER_WRITER)
                if hold:
                    motors.hold(*hold)
                elif pilot.stage == Stage.DAMPING:
                    motors.damp()
            log.add(pilot, hold)
            if pilot.stage != shown:
                _say(PROMPTS[shown := pilot.stage])
            due = max(due + pilot.card.control_dt, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))
        raise Stop(signals[0])
    finally:
        if motors:
            _damp(motors, senses.listener)
        gc.unfreeze()


def _damp(motors: Motors, listener: Listener) -> None:
    """The robot may keep its last command for ever, so go on until it has been in touch for a while."""
    started = silent_at = time.monotonic()
    while (now := time.monotonic()) < silent_at + DAMPING_TIME:
        motors.damp()
        time.sleep(DAMPING_PERIOD)
        listener.poll()
        if not listener.latest or now - listener.latest.time > STATE_TIMEOUT:
            silent_at = now
        if now > started + _LONGEST_DAMPING:
            _say("The robot is silent and may not have received the damping command. Switch it off.")
            return
    _say("The robot is in damping.")


def _ask_for_consent() -> None:
    _say(f"The built-in controller will let go, and the robot will go limp. If it is hoisted, type '{CONSENT}':")
    if sys.stdin is None or sys.stdin.readline().strip().lower() != CONSENT:
        raise WmlocoError("the hoist was not confirmed; nothing was sent to the motors")


def _say(text: str) -> None:
    with contextlib.suppress(OSError):  # a lost terminal is no reason to skip what comes next
        print(text, flush=True)
