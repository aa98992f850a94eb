"""Safe multi-agent cheetahs for rlx."""
