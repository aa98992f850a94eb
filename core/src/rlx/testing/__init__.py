"""The contract kit. Subclass a contract in a test file, name your component as a recipe would, and run pytest.

    class TestMyEnv(EnvContract):
        env = {"type": "my_env", "episode_steps": 20}

The examples are the partners that a component is tried with, unless the subclass names others.
"""

from rlx.testing._agent import AgentContract
from rlx.testing._buffer import BufferContract
from rlx.testing._env import EnvContract
from rlx.testing._evaluator import EvaluatorContract
from rlx.testing._examples.agent import ExampleAgent
from rlx.testing._examples.buffer import ExampleBuffer
from rlx.testing._examples.env import ExampleEnv
from rlx.testing._examples.evaluator import ExampleEvaluator
from rlx.testing._examples.prioritizer import ExamplePrioritizer
from rlx.testing._prioritizer import PrioritizerContract

__all__ = [
    "AgentContract",
    "BufferContract",
    "EnvContract",
    "EvaluatorContract",
    "ExampleAgent",
    "ExampleBuffer",
    "ExampleEnv",
    "ExampleEvaluator",
    "ExamplePrioritizer",
    "PrioritizerContract",
]
