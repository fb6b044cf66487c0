"""Watching a policy: live in a browser, or as a video."""
