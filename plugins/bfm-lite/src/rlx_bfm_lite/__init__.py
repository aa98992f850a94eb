"""A promptable policy for legged robots that trains on a laptop."""
