"""`play`: serve the viewer, or write a video."""

import contextlib
import io
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from wmloco.errors import WmlocoError
from wmloco.evaluation.trials import chosen_cell, one_course
from wmloco.files import check_writable
from wmloco.interrupts import noted_signals
from wmloco.machine import torch_threads
from wmloco.viewer.playback import Playback

if TYPE_CHECKING:
    import viser

HOST = "127.0.0.1"


def play(
    policy: str | Path | None = None,
    *,
    terrain: str | None = None,
    tier: str | None = None,
    course: str | Path | None = None,
    seed: int = 0,
    video: str | Path | None = None,
    port: int = 8080,
    seconds: float | None = None,
) -> str | None:
    """Serve a 3D view on loopback, until SIGINT or SIGTERM comes or `seconds` have passed; port 0 is any free one.

    With `video`, write one episode to that MP4 file instead, and return its outcome in words.
    """
    if video is not None and Path(video).suffix.lower() != ".mp4":
        raise WmlocoError(f"the video is an MP4 file, so {video} must end in .mp4")
    with torch_threads(1):
        playback = Playback(policy, one_course(terrain, tier, course, seed), seed, timed=video is not None)
        if video is not None:
            from wmloco.viewer.video import write_video

            check_writable(Path(video))
            write_video(playback, Path(video))
            return playback.outcome
        from wmloco.viewer.page import FROM_FILE, Page

        with noted_signals(("SIGINT", "SIGTERM")) as stop, _serving(port) as server:
            terrain, tier = chosen_cell(terrain, tier)
            page = Page(server, playback, FROM_FILE if course else terrain, tier, seed)
            print(f"Open http://{HOST}:{server.get_port()} in a browser. Ctrl-C stops.", flush=True)
            deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
            page.run(lambda: bool(stop) or time.monotonic() > deadline)
    return None


@contextlib.contextmanager
def _serving(port: int) -> Iterator[viser.ViserServer]:
    """Left to itself, viser would take the next free port in silence, and let a page ask for a public link."""
    import viser

    class PrivateServer(viser.ViserServer):
        def request_share_url(self, verbose: bool = True) -> None:
            return None

    if not 0 <= port <= 65535:
        raise WmlocoError(f"port must be between 0 and 65535, not {port}")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0].lower()
        raise WmlocoError(f"cannot serve on port {port}: {reason}; choose another with --port") from None
    with contextlib.redirect_stdout(io.StringIO()):
        server = PrivateServer(HOST, port, label="wmloco", verbose=False)
    try:
        yield server
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            server.stop()
