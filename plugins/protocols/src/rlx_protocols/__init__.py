"""What rlx's robots, teams and prompted agents can do, as protocols."""
