"""Ranks that train one policy together: forked on one machine, or started by `torchrun` on several.

Each rank has its own robots. Rank 0 leads: it alone writes files and decides when to save and to stop.
"""

import contextlib
import datetime
import io
import mmap
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

import torch
from torch import Tensor, distributed

from wmloco.errors import WmlocoError

_PATIENCE = datetime.timedelta(minutes=5)  # for a rank on another machine
_SLOT = 1 << 22  # floats that one rank can share at a time; pages that are never used cost nothing


class RankLostError(WmlocoError):
    def __init__(self) -> None:
        super().__init__("another rank has died or stopped answering; the run's last checkpoint is whole")


class Team:
    """A team of one."""

    rank, size = 0, 1

    def total(self, values: Tensor) -> Tensor:
        """The sum over ranks of a float32 vector, the same to the bit on each. It may reuse `values`."""
        return values

    def gather(self, value: Any) -> list[Any]:
        """On the leader, every rank's value. Values are tensors and plain data, so that no rank can send code."""
        return [value]


class _Forked(Team):
    """Sums go through shared memory. The leader has a pipe to each other rank, and they have one to it."""

    def __init__(self, rank: int, size: int, pipes: list[Connection], memory: mmap.mmap) -> None:
        self.rank, self.size, self._pipes = rank, size, pipes
        # Two sets of slots in turn, so that a rank can fill the next while a slower one still reads the last.
        self._slots, self._turn = torch.frombuffer(memory, dtype=torch.float32).view(2, size, _SLOT), 0

    def total(self, values: Tensor) -> Tensor:
        for part in values.split(_SLOT):
            self._turn = 1 - self._turn
            slots = self._slots[self._turn, :, : len(part)]
            slots[self.rank] = part
            self._exchange(b"")
            torch.add(slots[0], slots[1], out=part)
            for slot in slots[2:]:
                part += slot
        return values

    def gather(self, value: Any) -> list[Any]:
        return [value, *map(_decode, self._exchange(_encode(value) if self.rank else b""))]

    def _exchange(self, message: bytes) -> list[bytes]:
        """Returns once every rank has called it; on the leader, with the others' messages."""
        try:
            if self.rank:
                self._pipes[0].send_bytes(message)
                self._pipes[0].recv_bytes()
                return []
            messages = [pipe.recv_bytes() for pipe in self._pipes]
            for pipe in self._pipes:
                pipe.send_bytes(b"")
        except EOFError, OSError:
            raise RankLostError from None
        if complaint := next((message for message in messages if message.startswith(_COMPLAINT)), None):
            raise WmlocoError(complaint.removeprefix(_COMPLAINT).decode())
        return messages


_COMPLAINT = b"error: "


@contextlib.contextmanager
def forked_team(size: int, follow: Callable[[Team], object]) -> Iterator[Team]:
    """The leader's end of a team, whose other ranks each run `follow`. They inherit what a script has registered."""
    if size == 1:
        yield Team()
        return
    context, memory = multiprocessing.get_context("fork"), mmap.mmap(-1, 2 * size * _SLOT * 4)
    pipes: list[Connection] = []
    followers = []

    def serve(rank: int, pipe: Connection) -> None:
        for other in pipes:
            other.close()  # or the leader's death would go unnoticed
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)  # the leader gets these too, and then stops every rank in step
        try:
            follow(_Forked(rank, size, [pipe], memory))
        except Exception as error:
            said = str(error) if isinstance(error, WmlocoError) else f"rank {rank} failed:\n{traceback.format_exc()}"
            with contextlib.suppress(EOFError, OSError):
                pipe.send_bytes(_COMPLAINT + said.encode())
                pipe.recv_bytes()

    try:
        for rank in range(1, size):
            ours, theirs = context.Pipe()
            pipes.append(ours)
            followers.append(context.Process(target=serve, args=(rank, theirs)))
            followers[-1].start()
            theirs.close()
        yield _Forked(0, size, pipes, memory)
    finally:
        for follower in followers:
            follower.kill()
            follower.join()


class _Distributed(Team):
    def __init__(self) -> None:
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()

    def total(self, values: Tensor) -> Tensor:
        with _noticing_loss():
            distributed.all_reduce(values)
        return values

    def gather(self, value: Any) -> list[Any]:
        data, sizes = torch.frombuffer(bytearray(_encode(value)), dtype=torch.uint8), torch.zeros(self.size).long()
        sizes[self.rank] = len(data)
        with _noticing_loss():
            distributed.all_reduce(sizes)
            if self.rank:
                distributed.send(data, 0)
                return [value]
            others = [torch.empty(size, dtype=torch.uint8) for size in sizes.tolist()[1:]]
            for rank, other in enumerate(others, 1):
                distributed.recv(other, rank)
        return [value, *(_decode(other.numpy().tobytes()) for other in others)]


def under_torchrun() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ


@contextlib.contextmanager
def distributed_team(device: torch.device) -> Iterator[Team]:
    """This process's place in the team that `torchrun` started. On one machine, its traffic stays on loopback."""
    if os.environ.get("LOCAL_WORLD_SIZE") == os.environ["WORLD_SIZE"]:
        for library in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo")
    with _noticing_loss():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield _Distributed()
    finally:
        distributed.destroy_process_group()


@contextlib.contextmanager
def _noticing_loss() -> Iterator[None]:
    try:
        yield
    except RuntimeError:
        raise RankLostError from None


def _encode(value: Any) -> bytes:
    data = io.BytesIO()
    torch.save(value, data)
    return data.getvalue()


def _decode(data: bytes) -> Any:
    return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
