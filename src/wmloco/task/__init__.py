"""The locomotion task: commands, rewards, endings and the curriculum."""

from wmloco.task import rewards, shaping  # importing them registers their terms

__all__ = ["rewards", "shaping"]
