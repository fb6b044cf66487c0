"""Puts the few boxes that a robot could touch into its physics model, however long its course is."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from wmloco.sim.jit import kernel, launch, scratch
from wmloco.sim.state import FEET, PART_SIZES, ContactOverflowError
from wmloco.terrain.course import TOP, X0, X1, Y0, Y1

REACH = 0.2  # how far a part can move before the slots are next filled: 30 ms at over 6 m/s
_WINDOW = 2.0  # boxes are cut to this distance from the robot, and to twice this height
PARKED_Z = -1000.0  # where a slot waits while no box needs it
_FEET = len(FEET)


def fill_slots(boxes: Tensor, parts: Tensor, position_w: Tensor, rotation_w: Tensor, slots: Sequence[Tensor]) -> Tensor:
    """Fill each robot's `slots` (centres, half sizes and bounding radii) with the boxes nearest its colliding `parts`.

    Returns which robots overflowed: a box that meets a part's bounding box was left without a slot. (N,)
    """
    nearest_left_out = boxes.new_empty(len(boxes))
    space = scratch(boxes, len(parts), 3), scratch(boxes, boxes.shape[1])
    launch(
        _fill_slots, boxes, parts, PART_SIZES.beside(boxes), position_w, rotation_w, *slots, *space, nearest_left_out
    )
    return nearest_left_out <= 0


def slots_overflow(slots: int) -> ContactOverflowError:
    return ContactOverflowError(f"a robot touches more than {slots} terrain boxes at once; make the boxes larger")


@kernel
def _fill_slots(
    start: int,
    stop: int,
    boxes: np.ndarray,
    parts: np.ndarray,
    part_size: np.ndarray,
    part_position: np.ndarray,
    part_rotation: np.ndarray,
    slot_position: np.ndarray,
    slot_size: np.ndarray,
    slot_radius: np.ndarray,
    extents: np.ndarray,
    distances: np.ndarray,
    nearest_left_out: np.ndarray,
) -> None:
    extent, distance = extents[start], distances[start]
    for robot in range(start, stop):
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
        for slot in range(slot_position.shape[1]):
            k = _least(distance)
            if distance[k] >= np.float32(REACH):
                slot_position[robot, slot, 2] = PARKED_Z
                continue
            distance[k], box = REACH, boxes[robot, k]
            x0, x1 = max(box[X0], centre_x - _WINDOW), min(box[X1], centre_x + _WINDOW)
            y0, y1 = max(box[Y0], centre_y - _WINDOW), min(box[Y1], centre_y + _WINDOW)
            position, size = slot_position[robot, slot], slot_size[robot, slot]
            position[0], position[1], position[2] = (x0 + x1) / 2, (y0 + y1) / 2, box[TOP] - _WINDOW
            size[0], size[1], size[2] = (x1 - x0) / 2, (y1 - y0) / 2, _WINDOW
            slot_radius[robot, slot] = math.sqrt(size[0] ** 2 + size[1] ** 2 + size[2] ** 2)
        nearest_left_out[robot] = distance[_least(distance)]


@kernel
def _least(values: np.ndarray) -> int:
    least = 0
    for index in range(len(values)):
        least = index if values[index] < values[least] else least
    return least
