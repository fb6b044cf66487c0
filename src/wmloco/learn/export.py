"""A policy as one ONNX file: `Policy.step` itself, from raw sensors to joint targets."""

import contextlib
import dataclasses
import json
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from wmloco.errors import WmlocoError
from wmloco.files import check_writable, write_atomically
from wmloco.learn.checkpoint import read_checkpoint
from wmloco.nets.policy import Carry, Policy
from wmloco.robot import card
from wmloco.robot.signals import Sensors, sensor_shapes

OPSET = 18


class _Step(nn.Module):
    """The carry is packed into one float vector for each robot."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.layout = [(values.shape[1:], values.dtype) for values in vars(policy.initial_carry(1)).values()]
        self.sizes = [shape.numel() for shape, _ in self.layout]

    def forward(self, sensors: tuple[Tensor, ...], state: Tensor) -> tuple[Tensor, Tensor]:
        robots, pieces = state.shape[0], zip(state.split(self.sizes, dim=1), self.layout, strict=True)
        carry = Carry(*(piece.reshape(robots, *shape).to(dtype) for piece, (shape, dtype) in pieces))
        control, carry, _ = self.policy.step(carry, Sensors(*sensors))
        parts = zip(vars(carry).values(), self.sizes, strict=True)
        return control.joint_target, torch.cat([part.float().reshape(robots, size) for part, size in parts if size], 1)


def export(policy: str | Path | None = None, *, out: str | Path) -> Path:
    """Write a run's or a checkpoint's policy, by default the bundled one, as an ONNX file."""
    out = Path(out)
    if out.suffix.lower() != ".onnx":
        raise WmlocoError(f"{out} must end in .onnx")
    if policy is not None and Path(policy).suffix.lower() == ".onnx":
        raise WmlocoError(f"{policy} is already exported; give a run's folder or a checkpoint")
    check_writable(out)
    checkpoint = read_checkpoint(policy)
    config, step = checkpoint.config, _Step(checkpoint.policy.requires_grad_(False)).eval()
    view = checkpoint.policy.config.view
    shapes = sensor_shapes(view).values()
    sensors = (torch.ones(7, dtype=torch.bool), *(torch.ones(7, *shape) for shape in shapes))
    batch = {0: torch.export.Dim("robots")}
    with _quietly():
        program = torch.onnx.export(
            step,
            (sensors, torch.zeros(7, sum(step.sizes))),
            input_names=[*Sensors._fields, "state"],
            output_names=["joint_target", "next_state"],
            dynamic_shapes=((batch,) * len(sensors), batch),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model: Any = program.model_proto
    graph = model.graph
    for item in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        item.ClearField("metadata_props")  # the exporter's notes hold this machine's paths
    trained_for = max(config.task.commands.speed), config.randomness_at(checkpoint.origin.steps)
    described = card.make_card(config.policy.drive, view, *trained_for)
    metadata = {
        "format": card.FORMAT,
        "version": str(card.VERSION),
        "card": json.dumps(dataclasses.asdict(described)),
        "origin": json.dumps(checkpoint.about),
        "config": json.dumps(dataclasses.asdict(config)),
        "seal": card.UNSEALED,
    }
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=value)
    write_atomically(out, card.seal(model.SerializeToString()))
    return out


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter reports on its own internals, which is nothing that a user can act on."""
    earlier = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(earlier)
