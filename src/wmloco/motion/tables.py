"""Motion as a table of text: each row is the pelvis's position and quaternion, and then 29 joint angles."""

import re
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from wmloco.errors import WmlocoError
from wmloco.motion.checks import checked_clip, motor_order, plain_name
from wmloco.motion.clip import Clip
from wmloco.robot import g1

Order = Literal["auto", "xyzw", "wxyz"]
_COLUMNS = 7 + len(g1.JOINTS)
_NUMBER = re.compile(r"[-+]?(\d|\.\d|nan$|inf$)", re.IGNORECASE)
_SAMPLE = 3000  # frames from which a quaternion's order is judged


def read_table(data: bytes, rate: float, order: Order) -> Clip:
    """A title, a header, comments and empty rows may come with it. A header that names the joints gives their order."""
    try:
        lines = data.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise WmlocoError("not UTF-8 text") from None
    header: list[str] = []
    rows: list[int] = []
    values = np.empty((len(lines), _COLUMNS))
    for row, line in enumerate(lines, 1):
        cells = _cells(line)
        if not any(cells) or (rows and cells[0].startswith("#") and _is_wordy(cells)):
            continue
        numbered = cells == [str(column) for column in range(_COLUMNS)]  # the header that pandas writes
        if not rows and (numbered or _is_wordy(cells)):
            header = cells if len(cells) >= len(header) else header
            continue
        if len(cells) != _COLUMNS:
            raise WmlocoError(f"row {row} has {len(cells)} values, not {_COLUMNS}: position, quaternion and 29 joints")
        try:
            values[len(rows)] = cells
        except ValueError as error:
            raise WmlocoError(f"row {row}: {error}") from None
        rows.append(row)
    position, quaternion, joints = np.split(values[: len(rows)], [3, 7], axis=1)
    if any(plain_name(name) in g1.JOINTS for name in header):
        joints = joints[:, motor_order(header[7:])]
    wxyz = checked_clip(rate, position, quaternion, joints, rows)
    xyzw = wxyz._replace(rotation=Rotation.from_quat(quaternion))
    if order == "auto" and len(header) == _COLUMNS:
        order = "wxyz" if header[3].lower().endswith("w") else "xyzw" if header[6].lower().endswith("w") else order
    return _likelier(xyzw, wxyz) if order == "auto" else xyzw if order == "xyzw" else wxyz


def _is_wordy(cells: list[str]) -> bool:
    """Unlike a row of numbers with a spreadsheet's #N/A among them."""
    return 2 * sum(bool(_NUMBER.match(cell)) for cell in cells) <= len(cells)


def _cells(line: str) -> list[str]:
    """Where commas do not separate, they are decimal."""
    separator = next((mark for mark in ";\t|," if mark in line), None)
    cells = (line if separator == "," else line.replace(",", ".")).strip().rstrip(separator).split(separator)
    return [cell.strip(' "') for cell in cells]


def _likelier(*readings: Clip) -> Clip:
    """The reading of the quaternions in which the robot is upright; or, if both are, in which its feet do not skate."""
    upright = [np.mean(clip.rotation.apply([0, 0, 1])[:, 2] > 0.7) for clip in readings]
    if abs(upright[0] - upright[1]) > 0.3:
        return readings[int(np.argmax(upright))]
    samples = (Clip(clip.rate, *(values[:_SAMPLE] for values in clip[1:])) for clip in readings)
    slip = [clip.sole_speeds().min(axis=1).clip(max=3).mean() for clip in samples]
    if max(slip) > 2 * min(slip) + 0.1:
        return readings[int(np.argmin(slip))]
    raise WmlocoError("the motion does not show whether its quaternions are xyzw or wxyz; say which with --quaternion")
