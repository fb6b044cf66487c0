"""Who holds the simulated remote and the hoist. An operator is a generator that is resumed at every control step."""

import os
import select
import sys
import termios
import tty
from collections import deque
from collections.abc import Callable, Generator

from wmloco.deploy import remote
from wmloco.deploy.pilot import MAX_SPEED, RAMP_TIME
from wmloco.deploy.remote import Remote
from wmloco.errors import WmlocoError
from wmloco.evaluation.trials import PROTOCOL, SPEED
from wmloco.rehearsal.referee import Referee
from wmloco.rehearsal.robot import SimulatedG1
from wmloco.robot.motors import CONTROL_DT, MAX_YAW_RATE
from wmloco.task.commands import heading_error, steer

Operator = Generator[None]

REACTION_TIME = 0.2
_PRESS = 0.15  # seconds that a button is held, and then left alone
KEYS = f"""1 damping ({remote.DAMP})   2 stand ({remote.STAND})   3 lower the hoist and start the policy ({remote.RUN})
space hold or let go of {remote.MOVE}   w, s faster, slower   a, d turn   c centre   x stop (B)   q quit"""


def script(robot: SimulatedG1, referee: Referee) -> Operator:
    """Waits for a controller, takes it through its stages, steers toward the far end, and stops it."""
    yield from _press(robot, remote.DAMP, until=lambda: robot.commands_heeded > 0)
    yield from _press(robot, remote.STAND, until=lambda: bool(robot.body.gains[0].any()))
    yield from _wait(RAMP_TIME)
    yield from _start_policy(robot)
    yield from _wait(1.0)
    aim_x = float(referee.episodes.goal_x) + PROTOCOL.commands.aim_past_goal[0]
    intended = deque([Remote()] * round(REACTION_TIME / CONTROL_DT))
    while not referee.ending:
        forward, turn = steer(heading_error(robot.state, aim_x), SPEED)[0].tolist()
        intended.append(Remote(frozenset({remote.MOVE}), forward / MAX_SPEED, turn / MAX_YAW_RATE))
        robot.remote = intended.popleft()
        yield
    robot.remote = Remote(frozenset({"B"}))
    yield from _wait(1.5)


def keyboard(robot: SimulatedG1, referee: Referee) -> Operator:
    """A terminal does not say when a key is let go, so the keys set the sticks and leave them there."""
    if not sys.stdin.isatty():
        raise WmlocoError("the keyboard remote needs a terminal")
    settings = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    print(KEYS)
    try:
        while (key := _key()) != "q":
            held, forward, turn = robot.remote
            forward = min(max(forward + 0.2 * ((key == "w") - (key == "s")), 0), 1)
            turn = min(max(turn + 0.2 * ((key == "a") - (key == "d")), -1), 1) * (key != "c")
            robot.remote = Remote(held ^ {remote.MOVE} if key == " " else held, forward, turn)
            if button := {"1": remote.DAMP, "2": remote.STAND, "x": "B"}.get(key):
                yield from _press(robot, button)
            elif key == "3" and robot.body.hoist == "raised" and robot.body.gains[0].any() and not robot.mode:
                yield from _start_policy(robot)
            if robot.steps % 20 == 0:
                (x, y, _), moving = robot.state.position_w[0].tolist(), remote.MOVE in robot.remote.held
                where = f"x {x:5.2f} y {y:5.2f} heading {float(robot.state.heading):5.2f}"
                sticks = f"{remote.MOVE} {'held' if moving else 'free'} forward {forward:.1f} turn {turn:4.1f}"
                print(f"\r{where} | {sticks} | {referee.outcome}\033[K", end="", flush=True)
            yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)
        print()


def _key() -> str:
    return os.read(sys.stdin.fileno(), 1).decode("latin-1").lower() if select.select([sys.stdin], [], [], 0)[0] else ""


def _start_policy(robot: SimulatedG1) -> Operator:
    robot.body.hoist = "steadying"
    yield from _wait(0.5)
    yield from _press(robot, remote.RUN)
    robot.body.hoist = "off"


def _press(robot: SimulatedG1, button: str, until: Callable[[], bool] = lambda: True) -> Operator:
    while True:
        for held in (robot.remote.held | {button}, robot.remote.held - {button}):
            robot.remote = robot.remote._replace(held=held)
            yield from _wait(_PRESS)
        if until():
            return


def _wait(seconds: float) -> Operator:
    for _ in range(round(seconds / CONTROL_DT)):
        yield
