"""Mirrors run folders in MLflow. Its recipe section and commands are public; its modules are not."""
