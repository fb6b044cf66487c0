"""The browser's 3D view."""

from typing import Any

import numpy as np
import trimesh
import viser
from PIL import ImageColor
from scipy.spatial.transform import Rotation

from wmloco.evaluation.drawing import box_colours, part_colour
from wmloco.robot import g1
from wmloco.sim.state import FEET, PART_SIZE, PARTS
from wmloco.terrain.course import TOP, X0, X1, Y0, Y1
from wmloco.viewer.playback import Playback

_PRINTS = ((209, 73, 91), (0, 121, 140))  # left and right
_MOST_PRINTS = 200


class Scene:
    """The world moves back as the robot moves on, so that the user's own camera follows it."""

    def __init__(self, server: viser.ViserServer) -> None:
        self._scene, self._world = server.scene, server.scene.add_frame("/world", show_axes=False)
        server.initial_camera.position, server.initial_camera.look_at = (-0.9, -2.8, 1.5), (0.9, 0.0, 0.4)
        self._parts = [self._add_part(index) for index in range(len(PARTS))]
        self._episode: object = None
        self._course: list[Any] = []
        self._prints: list[Any] = []
        self._printed, self._centre = 0, np.zeros(3)

    def show(self, playback: Playback) -> None:
        robot = playback.world.robot
        if playback.world is not self._episode:
            self._lay(playback)
        for fall in playback.footfalls[self._printed :]:
            turn, size = (np.cos(fall.heading / 2), 0, 0, np.sin(fall.heading / 2)), np.multiply(g1.FOOT_HALF_SIZE, 2)
            at, name = (fall.x, fall.y, fall.z - 0.005), f"/world/print{self._printed}"
            self._prints.append(self._scene.add_box(name, _PRINTS[fall.side], size, wxyz=turn, position=at))
            self._printed += 1
        while len(self._prints) > _MOST_PRINTS:
            self._prints.pop(0).remove()
        turns = Rotation.from_matrix(robot.part_rotation_w[0].numpy()).as_quat(scalar_first=True)
        for part, position, turn in zip(self._parts, robot.part_position_w[0].numpy(), turns, strict=True):
            part.position, part.wxyz = position, turn
        wanted = np.array([*robot.position_w[0, :2].tolist(), float(playback.world.episodes.support_height)])
        self._centre += 0.15 * (wanted - self._centre)
        self._world.position = -self._centre

    def _lay(self, playback: Playback) -> None:
        for handle in self._course + self._prints:
            handle.remove()
        self._episode, self._course, self._prints, self._printed = playback.world, [], [], 0
        self._centre, bottom = np.zeros(3), playback.course.boxes[0, TOP] - 0.05
        for index, box in enumerate(playback.course.boxes):
            low, high = np.array([box[X0], box[Y0], bottom]), np.array([box[X1], box[Y1], box[TOP]])
            colour = ImageColor.getrgb(box_colours(box)[0])
            self._course.append(
                self._scene.add_box(f"/world/box{index}", colour, high - low, position=(low + high) / 2)
            )

    def _add_part(self, index: int) -> Any:
        name, colour, size = f"/world/{PARTS[index]}", ImageColor.getrgb(part_colour(index)), PART_SIZE[index]
        if index < len(FEET):
            return self._scene.add_box(name, colour, 2 * size)
        mesh = trimesh.creation.capsule(height=2 * size[1], radius=size[0], count=(12, 12))
        return self._scene.add_mesh_simple(name, mesh.vertices - mesh.bounds.mean(axis=0), mesh.faces, color=colour)
