"""Motion tracking scores and the EMD curriculum for rlx."""
