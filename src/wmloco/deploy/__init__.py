"""The robot's side: one ONNX file, Unitree's messages, the D435, and the rules that keep a run safe."""
