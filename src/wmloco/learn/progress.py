"""What a run shows while it trains."""

import datetime
import time
from collections.abc import Mapping
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from wmloco.learn.trainer import Trainer

_LINE_EVERY = 60.0  # seconds, where the output is not a terminal


class Progress:
    """A summary, and then a bar on a terminal or a line a minute in a log."""

    def __init__(self, trainer: Trainer, folder: Path, deadline: float, quiet: bool) -> None:
        self.trainer, self.folder, self.deadline = trainer, folder, deadline
        self.console = Console(quiet=quiet, markup=False, highlight=False, soft_wrap=True)
        self._live = Live(console=self.console, auto_refresh=False, transient=True)
        self._rate = self._next_line = 0.0

    def __enter__(self) -> Progress:
        trainer, config = self.trainer, self.trainer.config
        robots = config.robots_at(trainer.steps)
        weights = sum(parameter.numel() for parameter in trainer.policy.parameters())
        self.console.print(
            f"Training {config.policy.method} ({config.preset} preset, seed {config.seed}) in {self.folder}\n"
            f"  {robots:,} robots x {config.learn.horizon} steps an iteration; {weights:,} weights\n"
            f"  {config.steps:,} steps in all, {max(config.steps - trainer.steps, 0):,} to go\n"
            f"  {trainer.machine}"
        )
        if self.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()

    def show(self, figures: Mapping[str, float]) -> None:
        steps, total, rate = self.trainer.steps, self.trainer.config.steps, figures["time/steps_per_second"]
        self._rate = 0.95 * self._rate + 0.05 * rate if rate < 2 * self._rate else rate
        left = max(min((total - steps) / self._rate, self.deadline - time.monotonic()), 0)
        pace = f"{steps / 1e6:.1f}M of {total / 1e6:.1f}M steps, {self._rate:,.0f} a second"
        pace += f", {datetime.timedelta(seconds=round(left))} left"
        terrains = ", ".join(
            f"{name} {figures[f'success/{name}']:.0%} at level {figures[f'level/{name}']:.1f}"
            for name in self.trainer.curriculum.names
            if f"level/{name}" in figures
        )
        if self.console.is_terminal:
            self._live.update(Group(Text(pace), Text(terrains), ProgressBar(total, steps)), refresh=True)
        elif time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _LINE_EVERY
            self.console.print(f"{pace} | {terrains}")

    def conclude(self, bare_rate: float | None) -> None:
        """Say how far the run is, and how its speed compares with `bare_rate` steps a second."""
        trainer = self.trainer
        message = f"Saved {trainer.steps:,} steps ({trainer.seconds / 60:.1f} minutes) in {self.folder}"
        if bare_rate and trainer.seconds:
            rate = trainer.steps / trainer.seconds
            message += f"\n  {rate:,.0f} steps a second: {rate / bare_rate:.0%} of bare stepping ({bare_rate:,.0f})"
        if trainer.diverged:
            message += f"\n  {trainer.diverged} episodes were dropped because their simulation diverged"
        step = "play" if trainer.steps >= trainer.config.steps else "train --resume"
        self.console.print(f"{message}\nNext: wmloco {step} {self.folder}")
