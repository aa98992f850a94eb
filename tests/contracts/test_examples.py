"""The examples keep their contracts, so each failure in test_broken.py comes from the fault put there."""

from rlx import testing


class TestEnv(testing.EnvContract):
    env = {"type": testing.ExampleEnv, "num_envs": 4}
    items = ("east", "north", "west", "south")


class TestAgent(testing.AgentContract):
    agent = {"type": testing.ExampleAgent}


class TestBuffer(testing.BufferContract):
    buffer = {"type": testing.ExampleBuffer, "capacity": 50}


class TestEvaluator(testing.EvaluatorContract):
    evaluator = {"type": "rlx.testing:ExampleEvaluator", "items": ["east", "north", "west", "south"]}


class TestPrioritizer(testing.PrioritizerContract):
    prioritizer = {"type": testing.ExamplePrioritizer}
