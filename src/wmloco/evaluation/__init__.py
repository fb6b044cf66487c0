"""The evaluation protocol, its tables and the demo."""
