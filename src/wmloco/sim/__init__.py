"""Physics, the depth camera and terrain queries."""
