"""The G1: its links, motors and camera."""
