"""Where depth frames come from: a RealSense, or the simulated robot."""

import contextlib
import time
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from cyclonedds.idl import IdlStruct
from cyclonedds.idl.types import array, float64, uint32

from wmloco.deploy.frames import Frame, Intrinsics
from wmloco.deploy.messages import octet
from wmloco.deploy.network import Network, take
from wmloco.errors import WmlocoError

WIDTH, HEIGHT, RATE = 480, 270, 60
SIMULATED_TOPIC = "wmloco/simulated_depth"


class Camera(Protocol):
    def poll(self) -> Frame | None:
        """The newest frame since the last call, if there is one. It never waits."""

    def close(self) -> None: ...


class RealSense:
    """The one attached depth camera, or the given `sensor` of librealsense's."""

    def __init__(self, sensor: Any = None) -> None:
        try:
            import pyrealsense2 as rs
        except ImportError as error:
            raise WmlocoError(f"cannot load pyrealsense2 ({error}); it needs the robot extra and libusb-1.0") from None
        try:
            self._sensor = sensor or _only(list(rs.context().query_devices())).first_depth_sensor()
            wanted = (rs.stream.depth, rs.format.z16, WIDTH, HEIGHT)
            modes = [
                p.as_video_stream_profile() for p in self._sensor.get_stream_profiles() if p.is_video_stream_profile()
            ]
            modes = [
                p for p in modes if (p.stream_type(), p.format(), p.width(), p.height()) == wanted and p.fps() <= RATE
            ]
            if not modes:
                raise WmlocoError(f"the camera has no {WIDTH}x{HEIGHT} depth mode")
            mode = max(modes, key=lambda mode: mode.fps())
            lens, scale = mode.get_intrinsics(), self._sensor.get_option(rs.option.depth_units)
            self.intrinsics = Intrinsics(lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy, scale)
            self._queue = rs.frame_queue(1)
            self._sensor.open(mode)
            self._sensor.start(self._queue)
        except RuntimeError as error:
            raise WmlocoError(f"cannot open the RealSense camera: {error}") from None

    def poll(self) -> Frame | None:
        frame = self._queue.poll_for_frame()
        if not frame:
            return None
        pixels = np.array(frame.get_data()).reshape(HEIGHT, WIDTH)  # a copy, so that the frame returns to its pool
        return Frame(frame.get_frame_number(), time.monotonic(), self.intrinsics, pixels)

    def close(self) -> None:
        with contextlib.suppress(RuntimeError):  # it may have been unplugged
            self._sensor.stop()
            self._sensor.close()


def _only(devices: list[Any]) -> Any:
    if len(devices) != 1:
        raise WmlocoError(f"found {len(devices) or 'no'} RealSense cameras; attach the head's D435 alone")
    return devices[0]


@dataclass
class SimulatedFrame(IdlStruct, typename="wmloco.SimulatedFrame"):
    number: uint32
    lens: array[float64, 5]  # the `Intrinsics` from fx on
    pixels: array[octet, 2 * WIDTH * HEIGHT]


class SimulatedCamera:
    """The frames of `wmloco sim-robot`."""

    def __init__(self, network: Network) -> None:
        self._reader = network.reader(SIMULATED_TOPIC, SimulatedFrame)

    def poll(self) -> Frame | None:
        for sent in take(self._reader):
            pixels = np.frombuffer(sent.pixels, np.uint16).reshape(HEIGHT, WIDTH)
            return Frame(sent.number, time.monotonic(), Intrinsics(WIDTH, HEIGHT, *sent.lens), pixels)
        return None

    def close(self) -> None:
        """The reader goes with its network."""
