"""The depth camera: rays against a course's boxes and the robot's own limbs."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from wmloco.robot import camera, g1
from wmloco.sim.jit import kernel, launch, scratch
from wmloco.sim.state import FEET, PART_SIZES, PARTS, RobotState
from wmloco.tensors import Constant
from wmloco.terrain.course import TOP, X0, X1, Y0, Y1

# The camera sits inside the head, and no ray meets the rest of the trunk.
_OCCLUDERS = Constant([i for i, name in enumerate(PARTS) if name not in [part.name for part in g1.TRUNK]])
_FEET = len(FEET)
_FAR = camera.FAR
f32 = np.float32


@dataclass
class Scene:
    """Where N robots' cameras and parts are."""

    camera_position_w: Tensor
    camera_rotation_w: Tensor
    part_position_w: Tensor
    part_rotation_w: Tensor

    @classmethod
    def of(cls, robot: RobotState) -> Scene:
        return cls(robot.camera_position_w, robot.camera_rotation_w, robot.part_position_w, robot.part_rotation_w)


class DepthCamera:
    """Renders what each robot's D435 sees along `rays` (rows, columns, 3), which are in its frame and have x = 1."""

    def __init__(self, rays: np.ndarray) -> None:
        self.shape = rays.shape[:2]
        flat = rays.reshape(-1, 3)
        self._rays = Constant(np.ascontiguousarray(flat.T[1:]))
        self._edges = Constant([np.abs(flat[:, 1]).max(), flat[:, 2].min(), flat[:, 2].max()])

    def render(self, scene: Scene, boxes: Tensor, spread: Tensor) -> Tensor:
        """Depth along the optical axis in metres; `FAR` where a ray meets nothing nearer. (N, rows, columns)

        `spread` (N,) scales the tangents of each camera's field of view.
        """
        pixels = self.shape[0] * self.shape[1]
        depth = boxes.new_empty(len(boxes), pixels)
        fixed = (constant.beside(boxes) for constant in (self._rays, self._edges, _OCCLUDERS, PART_SIZES))
        poses = (tensor.contiguous() for tensor in vars(scene).values())
        launch(_render, depth, *fixed, boxes, spread, *poses, scratch(depth, 5, pixels), scratch(depth, 4, 3))
        return depth.unflatten(1, self.shape)


@kernel
def _render(
    start: int,
    stop: int,
    depth: np.ndarray,
    rays: np.ndarray,
    edges: np.ndarray,
    occluders: np.ndarray,
    part_size: np.ndarray,
    boxes: np.ndarray,
    spread: np.ndarray,
    camera_position: np.ndarray,
    camera_rotation: np.ndarray,
    part_position: np.ndarray,
    part_rotation: np.ndarray,
    ray_scratch: np.ndarray,
    pose_scratch: np.ndarray,
) -> None:
    """`rays` holds y and z of each ray (1, y, z) in the camera's frame. The inner loops run over rays, to vectorise."""
    inverse, left, up = ray_scratch[start], ray_scratch[start, 3], ray_scratch[start, 4]
    axes, centre = pose_scratch[start], pose_scratch[start, 3]
    for robot in range(start, stop):
        eye, rotation, image, scale = camera_position[robot], camera_rotation[robot], depth[robot], spread[robot]
        widest, lowest, highest = scale * edges[0], scale * edges[1], scale * edges[2]
        for i in range(len(image)):
            left[i], up[i], image[i] = scale * rays[0, i], scale * rays[1, i], _FAR
        _invert_rays(left, up, rotation, inverse)
        behind, ahead = _reach_along_x(rotation, widest, lowest, highest)
        for k in range(boxes.shape[1]):
            box = boxes[robot, k]
            x0, x1, y0, y1 = box[X0] - eye[0], box[X1] - eye[0], box[Y0] - eye[1], box[Y1] - eye[1]
            if x0 < ahead and x1 > behind:
                _hit_box(inverse, x0, x1, y0, y1, f32(-1e3), box[TOP] - eye[2], image)
        for part in occluders:
            size = part_size[part]
            _to_camera(eye, rotation, part_position[robot, part], part_rotation[robot, part], centre, axes)
            below, to_left, to_right = _margins(centre, widest, lowest)
            if part >= _FEET:
                if _capsule_in_view(centre, axes[2], size, widest, lowest):
                    _hit_capsule(left, up, centre, axes[2], size[0], size[1], image)
            elif min(below, to_left, to_right) > -(size[0] + size[1] + size[2]):
                _invert_rays(left, up, axes, inverse)
                x, y, z = _dot(axes[0], centre), _dot(axes[1], centre), _dot(axes[2], centre)
                _hit_box(inverse, x - size[0], x + size[0], y - size[1], y + size[1], z - size[2], z + size[2], image)


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _to_camera(
    eye: np.ndarray, view: np.ndarray, position: np.ndarray, rotation: np.ndarray, centre: np.ndarray, axes: np.ndarray
) -> None:
    """A part's centre, and its axes as rows, in the camera's frame."""
    for i in range(3):
        centre[i] = _dot(view[:, i], position) - _dot(view[:, i], eye)
        for j in range(3):
            axes[j, i] = _dot(view[:, i], rotation[:, j])


@kernel
def _reach_along_x(rotation: np.ndarray, widest: float, lowest: float, highest: float) -> tuple[float, float]:
    """The least and greatest world x, from the eye, of anything in view."""
    sideways, down, up = abs(rotation[0, 1]) * widest, rotation[0, 2] * lowest, rotation[0, 2] * highest
    least, most = rotation[0, 0] - sideways + min(down, up), rotation[0, 0] + sideways + max(down, up)
    return min(least, 0.0) * _FAR, max(most, 0.0) * _FAR


@kernel
def _margins(point: np.ndarray, widest: float, lowest: float) -> tuple[float, float, float]:
    """A point's distances inside the view's lower, left and right planes."""
    x, y, z, side = point[0], point[1], point[2], math.sqrt(1 + widest**2)
    return (z - lowest * x) / math.sqrt(1 + lowest**2), (widest * x - y) / side, (widest * x + y) / side


@kernel
def _capsule_in_view(centre: np.ndarray, axis: np.ndarray, size: np.ndarray, widest: float, lowest: float) -> bool:
    (a, b, c), (da, db, dc) = _margins(centre, widest, lowest), _margins(axis, widest, lowest)
    return min(a + abs(da) * size[1], b + abs(db) * size[1], c + abs(dc) * size[1]) > -size[0]


@kernel
def _invert_rays(left: np.ndarray, up: np.ndarray, rotation: np.ndarray, inverse: np.ndarray) -> None:
    """The reciprocal of each component of each rotated ray."""
    for axis in range(3):
        a, b, c, row = rotation[axis, 0], rotation[axis, 1], rotation[axis, 2], inverse[axis]
        for i in range(len(left)):
            component = a + b * left[i] + c * up[i]
            row[i] = f32(1) / (component if abs(component) > f32(1e-9) else f32(1e-9))


@kernel
def _hit_box(
    inverse: np.ndarray, x0: float, x1: float, y0: float, y1: float, z0: float, z1: float, image: np.ndarray
) -> None:
    """The slab test, for a box whose faces are given relative to the eye."""
    x, y, z = inverse[0], inverse[1], inverse[2]
    for i in range(len(image)):
        a0, a1, b0, b1, c0, c1 = x0 * x[i], x1 * x[i], y0 * y[i], y1 * y[i], z0 * z[i], z1 * z[i]
        entry = max(max(min(a0, a1), min(b0, b1)), min(c0, c1))
        leave = min(min(max(a0, a1), max(b0, b1)), max(c0, c1))
        image[i] = entry if (entry <= leave) & (entry > 0) & (entry < image[i]) else image[i]


@kernel
def _hit_capsule(
    left: np.ndarray,
    up: np.ndarray,
    centre: np.ndarray,
    axis: np.ndarray,
    radius: float,
    half: float,
    image: np.ndarray,
) -> None:
    """Where a ray enters the endless cylinder picks the nearest point of the axis; the ball there gives the hit."""
    cx, cy, cz, ax, ay, az = centre[0], centre[1], centre[2], axis[0], axis[1], axis[2]
    centre_along = _dot(centre, axis)
    clearance = _dot(centre, centre) - centre_along * centre_along - radius * radius
    for i in range(len(image)):
        y, z = left[i], up[i]
        length, along = f32(1) + y * y + z * z, ax + ay * y + az * z
        a, b = max(length - along * along, f32(1e-9)), cx + cy * y + cz * z - centre_along * along
        entry = (b - math.sqrt(max(b * b - a * clearance, f32(0)))) / a
        s = min(max(entry * along - centre_along, -half), half)
        px, py, pz = cx + s * ax, cy + s * ay, cz + s * az
        b = px + py * y + pz * z
        discriminant = b * b - length * (px * px + py * py + pz * pz - radius * radius)
        hit = (b - math.sqrt(max(discriminant, f32(0)))) / length
        image[i] = hit if (discriminant >= 0) & (hit > 0) & (hit < image[i]) else image[i]
