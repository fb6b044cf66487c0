"""The G1's hand-held remote, as it appears in the robot's state."""

import struct
from typing import NamedTuple

_BUTTONS = ("R1", "L1", "start", "select", "R2", "L2", "F1", "F2", "A", "B", "X", "Y", "up", "right", "down", "left")
_LAYOUT = struct.Struct("<2xH2f8xf16x")

DAMP, STAND, RUN, MOVE = "L1", "start", "A", "R1"
STOP = frozenset({"select", "B"})


class Remote(NamedTuple):
    held: frozenset[str] = frozenset()
    forward: float = 0.0  # the left stick, from -1 to 1
    turn: float = 0.0  # the right stick; positive is to the left

    @classmethod
    def unpack(cls, data: bytes) -> "Remote":
        bits, _, right_x, left_y = _LAYOUT.unpack(data)
        return cls(frozenset(name for bit, name in enumerate(_BUTTONS) if bits >> bit & 1), left_y, -right_x)

    def pack(self) -> bytes:
        return _LAYOUT.pack(sum(1 << _BUTTONS.index(name) for name in self.held), 0.0, -self.turn, self.forward)
