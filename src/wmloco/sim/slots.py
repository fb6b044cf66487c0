"""Puts the few boxes that a robot could touch into its physics model, however long its course is."""

import numpy as np

from wmloco.sim.jit import kernel
from wmloco.sim.state import FEET
from wmloco.terrain.course import TOP, X0, X1, Y0, Y1

REACH = 0.2  # how far a part can move before the slots are next filled: 30 ms at over 6 m/s
_WINDOW = 2.0  # boxes are cut to this distance from the robot, and to twice this height
PARKED_Z = -1000.0  # where a slot waits while no box needs it
_FEET = len(FEET)


@kernel
def fill_slots(
    boxes: np.ndarray,
    parts: np.ndarray,
    part_size: np.ndarray,
    part_position: np.ndarray,
    part_rotation: np.ndarray,
    slot_position: np.ndarray,
    slot_size: np.ndarray,
    slot_radius: np.ndarray,
) -> bool:
    """Fill each robot's slots with the boxes nearest its colliding `parts`; return whether any robot overflowed.

    A robot overflows when a box that meets a part's bounding box is left without a slot.
    """
    slots, overflowed = slot_position.shape[1], False
    extent = np.empty((len(parts), 3), np.float32)
    distance = np.empty(boxes.shape[1], np.float32)
    for robot in range(len(boxes)):
        for i, part in enumerate(parts):
            rotation, size = part_rotation[robot, part], part_size[part]
            for axis in range(3):
                x, y, z = abs(rotation[axis, 0]), abs(rotation[axis, 1]), abs(rotation[axis, 2])
                extent[i, axis] = x * size[0] + y * size[1] + z * size[2] if part < _FEET else z * size[1] + size[0]
        centre_x, centre_y = part_position[robot, 0, 0], part_position[robot, 0, 1]
        for k in range(boxes.shape[1]):
            box = boxes[robot, k]
            distance[k] = REACH
            if box[X0] > centre_x + _WINDOW or box[X1] < centre_x - _WINDOW:
                continue
            for i, part in enumerate(parts):
                at = part_position[robot, part]
                along = max(box[X0] - at[0], at[0] - box[X1]) - extent[i, 0]
                across = max(box[Y0] - at[1], at[1] - box[Y1]) - extent[i, 1]
                distance[k] = min(distance[k], max(along, across, at[2] - extent[i, 2] - box[TOP]))
        for slot in range(slots):
            k = int(distance.argmin())
            if distance[k] >= np.float32(REACH):
                slot_position[robot, slot, 2] = PARKED_Z
                continue
            distance[k], box = REACH, boxes[robot, k]
            x0, x1 = max(box[X0], centre_x - _WINDOW), min(box[X1], centre_x + _WINDOW)
            y0, y1 = max(box[Y0], centre_y - _WINDOW), min(box[Y1], centre_y + _WINDOW)
            position, size = slot_position[robot, slot], slot_size[robot, slot]
            position[0], position[1], position[2] = (x0 + x1) / 2, (y0 + y1) / 2, box[TOP] - _WINDOW
            size[0], size[1], size[2] = (x1 - x0) / 2, (y1 - y0) / 2, _WINDOW
            slot_radius[robot, slot] = np.sqrt(size[0] ** 2 + size[1] ** 2 + size[2] ** 2)
        overflowed |= distance.min() <= 0
    return overflowed
