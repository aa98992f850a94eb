"""The walker and the cheetah of DeepMind Control (Tassa et al., 2018), on the batched world."""
