"""Saving and restoring everything that an object changes as it runs."""

import dataclasses
from typing import Any

import numpy as np
import torch


class Stateful:
    """Saves every attribute that is a tensor, a counter, a random generator, or a group of those.

    Nothing has to be listed, so a new attribute cannot be left out of a checkpoint by mistake.
    """

    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain values only, so that `torch.load` reads it without running code."""
        return _save_attributes(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        _load_attributes(self, state)


def _save_attributes(owner: object) -> dict[str, Any]:
    return {name: saved for name, value in vars(owner).items() if (saved := _save(value)) is not None}


def _load_attributes(owner: object, state: dict[str, Any]) -> None:
    for name in _save_attributes(owner):
        setattr(owner, name, _load(getattr(owner, name), state[name]))


def _is_record(value: Any) -> bool:
    """Whether `value` is a dataclass that changes; frozen ones are settings."""
    return dataclasses.is_dataclass(value) and not vars(type(value))["__dataclass_params__"].frozen


def _save(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().clone()
    if isinstance(value, int | float):
        return value
    if isinstance(value, torch.Generator):
        return value.get_state()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if hasattr(value, "state_dict"):
        return value.state_dict()
    return _save_attributes(value) if _is_record(value) else None


def _load(value: Any, saved: Any) -> Any:
    if isinstance(value, int | float):
        return saved
    if isinstance(value, torch.Tensor):
        return saved.to(value.device)
    if isinstance(value, torch.Generator):
        value.set_state(saved)
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = saved
    elif hasattr(value, "state_dict"):
        value.load_state_dict(saved)
    else:
        value = dataclasses.replace(value)
        _load_attributes(value, saved)
    return value
