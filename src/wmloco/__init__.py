"""World-model visual locomotion for the Unitree G1."""
