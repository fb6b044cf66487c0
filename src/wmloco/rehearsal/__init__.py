"""A simulated G1 that speaks the real one's protocol, for the controller to rehearse against."""
