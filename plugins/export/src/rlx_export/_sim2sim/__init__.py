"""`rlx sim2sim`: a check of an exported policy before hardware. `g1_onnx.py` is a link to the example's controller."""
