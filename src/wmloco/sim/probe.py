"""Point queries against a course's boxes: what is under each foot, and the lie of the ground around the robot."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from wmloco.robot import g1
from wmloco.sim.jit import kernel, launch, scratch
from wmloco.sim.state import RobotState
from wmloco.tensors import Constant
from wmloco.terrain.course import ROLE, TOP, X0, X1, Y0, Y1, Role

FOOT_GRID = (10, 5, 2)  # points along, across and up each foot; the lower layer is the sole
FOOT_HEIGHT = 0.03  # of the upper layer
ON_TOP = 0.03  # a sole point this close to a top is inside that contact region
UNSUPPORTED = 0.05  # a sole point this far above the ground overhangs
RISER_SLAB = 0.03  # thickness of the slab on each riser
RISER_EXEMPT = 0.04  # the slab stops this far below the riser's top
_HALF_LENGTH, _HALF_WIDTH, _HALF_HEIGHT = g1.FOOT_HALF_SIZE
_NEARBY = _HALF_LENGTH + _HALF_WIDTH + RISER_SLAB + 0.02
_SOLE_POINTS = FOOT_GRID[0] * FOOT_GRID[1]
_POINTS = _SOLE_POINTS * FOOT_GRID[2]
_UP, _ACROSS, _ALONG = np.meshgrid(*(np.linspace(-1, 1, count) for count in FOOT_GRID[::-1]), indexing="ij")
_FOOT_POINTS = Constant(
    np.reshape([_HALF_LENGTH * _ALONG, _HALF_WIDTH * _ACROSS, FOOT_HEIGHT * (_UP + 1) / 2 - _HALF_HEIGHT], (3, -1))
)
_PIT, _TREAD = int(Role.PIT), int(Role.TREAD)


@dataclass
class FootProbe:
    """How each foot meets the terrain. Every field is (N, 2)."""

    region: Tensor  # the box whose top holds the most sole points
    share: Tensor  # ρ: the share of the sole's points on that top
    overhang: Tensor  # the share of the sole's points with nothing close below
    in_riser: Tensor  # how many of the foot's points are inside a riser's slab
    beside_stairs: Tensor  # how many are to the side of a tread
    ground: Tensor  # the highest top under the sole; over a pit, the lowest top beside it
    sunk: Tensor  # how far the lowest sole point over a pit is below the lowest top beside it; 0 if none is


def probe_feet(robot: RobotState, boxes: Tensor) -> FootProbe:
    """Test a grid of points fixed in each foot against the boxes."""
    found, feet = boxes.new_empty(len(boxes), 7, 2), (robot.foot_position_w, robot.foot_rotation_w)
    space = scratch(boxes, 4, _POINTS)
    launch(_probe_feet, boxes, *(tensor.contiguous() for tensor in feet), _FOOT_POINTS.beside(boxes), space, found)
    found = found.transpose(0, 1).contiguous()
    return FootProbe(found[0].long(), *found[1:])


def mean_heights(boxes: Tensor, corner_w: Tensor, cells: tuple[int, int], cell_size: Tensor) -> Tensor:
    """The terrain's height above `corner_w` (N, 3), kept within ±0.5 m and averaged over each cell of a grid that
    starts there and follows the world's axes. Averaging lets an edge show between cell centres. (N, *cells)"""
    heights = boxes.new_empty(len(boxes), *cells)
    launch(_mean_heights, boxes, corner_w.contiguous(), cell_size, heights)
    return heights


@kernel
def _probe_feet(
    start: int,
    stop: int,
    boxes: np.ndarray,
    position: np.ndarray,
    rotation: np.ndarray,
    local: np.ndarray,
    space: np.ndarray,
    found: np.ndarray,
) -> None:
    points = space[start]
    for robot in range(start, stop):
        for foot in range(2):
            for axis in range(3):
                origin, row = position[robot, foot, axis], rotation[robot, foot, axis]
                a, b, c = row[0], row[1], row[2]
                for i in range(_POINTS):
                    points[axis, i] = origin + a * local[0, i] + b * local[1, i] + c * local[2, i]
            results = _probe_foot(boxes[robot], position[robot, foot, 0], points[0], points[1], points[2], points[3])
            for field in range(7):
                found[robot, field, foot] = results[field]


@kernel
def _probe_foot(
    boxes: np.ndarray, centre_x: float, x: np.ndarray, y: np.ndarray, z: np.ndarray, below: np.ndarray
) -> tuple[float, ...]:
    """The fields of `FootProbe` for one foot. `below` is scratch space for the ground under each sole point."""
    floor = boxes[0, TOP]
    for i in range(_SOLE_POINTS):
        below[i] = floor
    region = most_on_top = in_riser = beside = 0
    top_behind = top_ahead = np.float32(1e9)
    for k in range(len(boxes)):
        x0, x1, y0, y1, top = boxes[k, X0], boxes[k, X1], boxes[k, Y0], boxes[k, Y1], boxes[k, TOP]
        if k > 0 and x0 <= centre_x:
            top_behind = top
        elif k > 0 and top_ahead > 1e8:
            top_ahead = top
        if x0 > centre_x + _NEARBY:
            break
        if x1 < centre_x - _NEARBY:
            continue
        on_top = 0
        for i in range(_SOLE_POINTS):
            over = (x[i] >= x0) & (x[i] <= x1) & (y[i] >= y0) & (y[i] <= y1)
            on_top += over & (abs(z[i] - top) < np.float32(ON_TOP))
            below[i] = max(below[i], top if over else floor)
        if on_top > 0 and on_top >= most_on_top:
            region, most_on_top = k, on_top
        if k > 0:
            near, far, lip = np.float32(x0 - RISER_SLAB), np.float32(x1 + RISER_SLAB), np.float32(top - RISER_EXEMPT)
            tread = boxes[k, ROLE] == _TREAD
            for i in range(len(x)):
                across = (y[i] >= y0) & (y[i] <= y1)
                in_riser += across & (x[i] > near) & (x[i] < far) & (z[i] < lip)
                beside += tread & (not across) & (x[i] >= x0) & (x[i] < x1)
    rim, pit = min(top_behind, top_ahead), boxes[0, ROLE] == _PIT
    overhanging, sunk, ground = 0, 0.0, floor
    for i in range(_SOLE_POINTS):
        ground = max(ground, below[i])
        overhanging += z[i] - below[i] > UNSUPPORTED
        if pit and below[i] == floor:
            sunk = max(sunk, rim - z[i])
    ground = rim if pit and ground == floor else ground
    share, overhang = most_on_top / _SOLE_POINTS, overhanging / _SOLE_POINTS
    return float(region), share, overhang, float(in_riser), float(beside), np.float64(ground), sunk


@kernel
def _mean_heights(
    start: int, stop: int, boxes: np.ndarray, corner: np.ndarray, cell_size: np.ndarray, heights: np.ndarray
) -> None:
    rows, columns, length, width = heights.shape[1], heights.shape[2], cell_size[0], cell_size[1]
    for robot in range(start, stop):
        x, y, z = corner[robot, 0], corner[robot, 1], corner[robot, 2]
        floor = min(max(boxes[robot, 0, TOP] - z, -0.5), 0.5)
        for row in range(rows):
            for column in range(columns):
                heights[robot, row, column] = floor
        for k in range(1, boxes.shape[1]):
            box = boxes[robot, k]
            x0, x1 = (box[X0] - x) / length, (box[X1] - x) / length
            y0, y1 = (box[Y0] - y) / width, (box[Y1] - y) / width
            if x0 >= rows:
                break
            rise = min(max(box[TOP] - z, -0.5), 0.5) - floor
            for row in range(max(int(x0), 0), min(math.ceil(x1), rows)):
                covered = rise * (min(x1, row + 1) - max(x0, row))
                for column in range(columns):
                    heights[robot, row, column] += covered * max(min(y1, column + 1) - max(y0, column), 0)
