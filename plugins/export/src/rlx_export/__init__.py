"""ONNX, deploy folders and sim2sim for rlx agents."""
