"""Frozen dataclasses that check their own fields, and their conversion from and to plain tables."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from wmloco.errors import WmlocoError, unknown


class Within(NamedTuple):
    """Inclusive bounds on a number, for use in `Annotated`."""

    low: float
    high: float


Share = Annotated[float, Within(0, 1)]
Real = Annotated[float, Within(-1e6, 1e6)]
NonNegative = Annotated[float, Within(0, 1e6)]
Positive = Annotated[float, Within(1e-9, 1e6)]


@dataclasses.dataclass(frozen=True)
class Settings:
    """Base of every group of settings: building one checks each field against its annotation."""

    def __post_init__(self) -> None:
        for name, hint in _hints(type(self)).items():
            object.__setattr__(self, name, _checked(name, getattr(self, name), hint))
        self.check()

    def check(self) -> None:
        """Raise `WmlocoError` if fields that are valid alone do not fit together."""


S = TypeVar("S", bound=Settings)


def override(settings: S, table: Mapping[str, Any]) -> S:
    """`settings` with the values of a nested table in place of its own. Keys may be in any letter case."""
    changes = {}
    for name, value in _fields_of(type(settings), table).items():
        current = getattr(settings, name)
        if isinstance(current, Settings) and isinstance(value, Mapping):
            value = _inside(name, override, current, value)
        elif isinstance(current, dict) and isinstance(value, Mapping):
            value = current | lower_keys(value)
        changes[name] = value
    return dataclasses.replace(settings, **changes)


def from_table(kind: type[S], table: Mapping[str, Any]) -> S:
    """Build settings from a nested table; what the table leaves out takes the class's default."""
    values = _fields_of(kind, table)
    for field in dataclasses.fields(kind):
        if field.name not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise WmlocoError(f"{field.name} is missing")
    return kind(**values)


def lower_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """The table with its keys in lower case; two keys that differ only by case are refused."""
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() in lowered:
            raise WmlocoError(f"{key.lower()} is given twice")
        lowered[key.lower()] = value
    return lowered


def _fields_of(kind: type[Settings], table: Mapping[str, Any]) -> dict[str, Any]:
    values = lower_keys(table)
    for name in values:
        if name not in _hints(kind):
            raise unknown("key", name, _hints(kind))
    return values


def _inside(section: str, build: Any, *arguments: Any) -> Any:
    try:
        return build(*arguments)
    except WmlocoError as error:
        raise WmlocoError(f"[{section}] {error}") from None


_hints: Callable[[type], dict[str, Any]] = functools.cache(
    functools.partial(typing.get_type_hints, include_extras=True)
)


@functools.cache
def _parts(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(hint), typing.get_args(hint)


def _checked(name: str, value: Any, hint: Any) -> Any:
    """`value` in the form that `hint` names: a list becomes a tuple, and a whole number a float."""
    if type(value) is hint:
        return value
    origin, arguments = _parts(hint)
    if origin is Annotated:
        value, (low, high) = _checked(name, value, arguments[0]), arguments[1]
        if not low <= value <= high:
            raise WmlocoError(f"{name} must be between {low:g} and {high:g}, not {value}")
        return value
    if origin is Literal:
        choice = value.lower() if isinstance(value, str) else value
        if choice not in arguments:
            raise unknown(name, value, arguments)
        return choice
    if origin is tuple and isinstance(value, list | tuple):
        hints = arguments[:1] * len(value) if isinstance(arguments[-1], types.EllipsisType) else arguments
        if len(hints) != len(value):
            raise WmlocoError(f"{name} must have {len(hints)} values, not {len(value)}")
        return tuple(_checked(name, item, item_hint) for item, item_hint in zip(value, hints, strict=True))
    if origin is dict and isinstance(value, Mapping):
        return {key: _checked(f"{name}.{key}", item, arguments[1]) for key, item in lower_keys(value).items()}
    if hint is float and isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    if isinstance(value, Mapping) and dataclasses.is_dataclass(hint):
        return _inside(name, from_table, hint, value)
    words = {float: "a number", int: "a whole number", bool: "true or false", str: "text", tuple: "a list"}
    raise WmlocoError(f"{name} must be {words.get(origin or hint, 'a table')}, not {value!r}")
