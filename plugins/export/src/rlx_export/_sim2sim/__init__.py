"""`rlx sim2sim`: a check of an exported policy before hardware."""
