"""Rollouts, losses, the trainer and its files."""
