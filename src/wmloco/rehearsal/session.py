"""`sim_robot`: the simulated G1 and its operator, in real time."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from wmloco.deploy.link import Listener
from wmloco.deploy.network import LOOPBACK, Address, Network
from wmloco.errors import WmlocoError, unknown
from wmloco.evaluation.trials import one_course
from wmloco.machine import torch_threads
from wmloco.rehearsal import operators
from wmloco.rehearsal.referee import Referee
from wmloco.rehearsal.robot import SimulatedG1
from wmloco.robot.motors import CONTROL_DT

_OPERATORS = {"script": operators.script, "keyboard": operators.keyboard}
_CATCH_UP = 0.03  # seconds of lateness that are made up; beyond that, the simulated clock slips


def sim_robot(
    terrain: str | None = None,
    tier: str | None = None,
    *,
    course: str | Path | None = None,
    seed: int = 0,
    remote: str = "script",
    domain: int | None = None,
) -> str:
    """Serve a controller on loopback until the operator is done. Returns the outcome, in words."""
    if remote not in _OPERATORS:
        raise unknown("remote", remote, _OPERATORS)
    chosen, address = one_course(terrain, tier, course, seed), Address.on(LOOPBACK, domain)
    with contextlib.closing(Network(address)) as network, torch_threads(1):
        robot, referee = SimulatedG1(network, chosen), Referee(chosen, timed=remote == "script")
        if _hears_a_robot(network):
            raise WmlocoError(f"another sim-robot is on domain {address.domain}; choose another with --domain")
        print(
            f"A simulated G1 is waiting for: wmloco deploy --interface {LOOPBACK} --domain {address.domain} --arm",
            flush=True,
        )
        with contextlib.closing(_OPERATORS[remote](robot, referee)) as operator:
            slipped = run_in_real_time(robot, map(referee.watch, (robot for _ in operator)))
    if slipped > 0.02 * robot.time:
        print(f"This machine was too busy for real time: the simulation fell {slipped:.1f} s behind.")
    return referee.outcome


def _hears_a_robot(network: Network) -> bool:
    listener = Listener(network)
    time.sleep(0.3)
    return bool(listener.poll())


def run_in_real_time(robot: SimulatedG1, script: Iterator[object]) -> float:
    """Advance `script` once for each control step, until it ends. Returns the seconds that the clock slipped."""
    due, slipped = time.monotonic(), 0.0
    for _ in script:
        for _ in range(round(CONTROL_DT / robot.body.dt)):
            robot.step()
            slip = max(time.monotonic() - due - _CATCH_UP, 0)
            due, slipped = due + robot.body.dt + slip, slipped + slip
            time.sleep(max(due - time.monotonic(), 0))
    return slipped
