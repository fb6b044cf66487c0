"""Reference motions for the motion prior: the built-in gaits, and readers for users' files."""
