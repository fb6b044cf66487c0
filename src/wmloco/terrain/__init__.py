"""Courses as lists of boxes."""
