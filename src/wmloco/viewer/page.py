"""The browser's controls, and the loop that keeps the robot in real time."""

import queue
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import viser

from wmloco.errors import WmlocoError
from wmloco.evaluation.trials import SPEED, one_course
from wmloco.robot.camera import STEPS_PER_FRAME
from wmloco.robot.motors import CONTROL_DT, MAX_YAW_RATE
from wmloco.terrain.course import Course
from wmloco.terrain.kinds import TERRAINS
from wmloco.terrain.sizes import TIERS
from wmloco.viewer.panel import draw_panel
from wmloco.viewer.playback import Playback
from wmloco.viewer.scene import Scene

FROM_FILE = "course file"
_PUSHES = {"left": (0.0, 0.4), "right": (0.0, -0.4), "forward": (0.4, 0.0), "back": (-0.4, 0.0)}  # m/s
_REST = 75  # steps for which an ended episode stays in view
_CATCH_UP = 0.1  # seconds of lateness that are made up


class Page:
    """Viser calls back on threads of its own, so they only queue what `run` is to do."""

    def __init__(self, server: viser.ViserServer, playback: Playback, terrain: str, tier: str, seed: int) -> None:
        self._server, self.playback, self._seed, self._scene = server, playback, seed, Scene(server)
        self._own: Course | None = playback.course if terrain == FROM_FILE else None
        self._requests: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._rested, self._complaint, self.pace = 0, "", 1.0  # the pace is a share of real time
        gui = server.gui
        gui.configure_theme(control_layout="fixed", control_width="large", show_logo=False, show_share_button=False)
        self._status, self._policy = (gui.add_text(label, "", disabled=True) for label in ("Episode", "Policy"))
        self._panel = gui.add_image(np.asarray(draw_panel(playback)), format="png")
        names = [FROM_FILE] * bool(self._own) + [name for name, kind in TERRAINS.items() if kind.trial]
        self._terrain = gui.add_dropdown("Terrain", names, initial_value=terrain)
        self._tier = gui.add_dropdown("Tier", TIERS, initial_value=tier)
        self._paused = gui.add_checkbox("Pause", False)
        self._steering = gui.add_checkbox("Steer", False, hint="Otherwise, the robot is steered toward the far end")
        self._speed = gui.add_slider("Speed, m/s", 0.0, 1.0, 0.05, SPEED)
        self._turn = gui.add_slider("Turn left, rad/s", -MAX_YAW_RATE, MAX_YAW_RATE, 0.05, 0.0)
        pushes = gui.add_button_group("Push", list(_PUSHES))
        pushes.on_click(self._later(lambda: playback.push(*_PUSHES[pushes.value])))
        gui.add_button("Step").on_click(self._later(self._single_step))
        gui.add_button("Reset").on_click(self._later(self._begin))
        for choice in (self._terrain, self._tier):
            choice.on_update(self._later(self._begin))
        for slider in (self._speed, self._turn):
            slider.on_update(self._later(lambda: setattr(self._steering, "value", True)))
        self._show()

    def run(self, done: Callable[[], bool]) -> None:
        due = before = time.monotonic()
        while not done():
            while not self._requests.empty():
                self._requests.get()()
                self._show()
            if not self._paused.value:
                self._advance()
            due = max(due + CONTROL_DT, time.monotonic() - _CATCH_UP)
            time.sleep(max(due - time.monotonic(), 0))
            now = time.monotonic()
            self.pace, before = 1 / (0.99 / self.pace + 0.01 * (now - before) / CONTROL_DT), now

    def _later(self, action: Callable[[], object]) -> Callable[[Any], None]:
        return lambda _: self._requests.put(action)

    def _advance(self) -> None:
        playback = self.playback
        if playback.ended:
            self._rested += 1
            if self._rested > _REST:
                self._begin()
            return
        playback.steering = (self._speed.value, self._turn.value) if self._steering.value else None
        playback.step()
        if playback.ended or playback.world.steps % 2:
            self._show(panel=playback.world.steps % STEPS_PER_FRAME in (1, 2))

    def _single_step(self) -> None:
        self._paused.value = True
        self._advance()

    def _begin(self) -> None:
        self._seed, self._rested, terrain = self._seed + 1, 0, self._terrain.value
        try:
            own = self._own if terrain == FROM_FILE else None
            self.playback.begin(own or one_course(terrain, self._tier.value, None, self._seed), self._seed)
            self._complaint = ""
        except WmlocoError as error:
            self._complaint = str(error)
        self._show()

    def _show(self, panel: bool = True) -> None:
        playback, about = self.playback, self.playback.actor.about
        running = f"{int(playback.world.episodes.age) * CONTROL_DT:.2f} s, at {self.pace:.1f} x real time"
        with self._server.atomic():
            self._scene.show(playback)
            self._status.value = self._complaint or (playback.outcome if playback.ended else running)
            self._policy.value = f"{about['method']}, {about['steps']:,} steps"
            if panel:
                self._panel.image = np.asarray(draw_panel(playback))
