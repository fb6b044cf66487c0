"""The networks, and the single-step policy that they make up."""
