from rlx.testing import AgentContract


class TestPpoAgent(AgentContract):
    agent = {"type": "tiny_ppo", "width": 8, "rollout_steps": 3, "epochs": 2}
    buffers = {"rollout": {"type": "episodes"}}
