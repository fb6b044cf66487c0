"""Kinds of argument that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

import tyro

Policy = Annotated[Path | None, tyro.conf.Positional, tyro.conf.arg(metavar="POLICY")]
File = Annotated[Path | None, tyro.conf.arg(metavar="FILE")]
Run = Annotated[Path | None, tyro.conf.arg(metavar="RUN")]
Engine = Annotated[Literal["mujoco", "warp"] | None, tyro.conf.arg(metavar="{mujoco,warp}")]
Number = Annotated[int | None, tyro.conf.arg(metavar="N")]
Minutes = Annotated[float | None, tyro.conf.arg(metavar="M")]
Terrain = Annotated[str | None, tyro.conf.arg(metavar="T")]
Tier = Annotated[str | None, tyro.conf.arg(metavar="X")]
