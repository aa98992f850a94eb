"""One contender of the world benchmark, in a process of its own. `world.py` starts it and says when to run.

Imports are local, because EnvPool may run under another Python that has neither rlx nor MuJoCo.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import psutil

GYMNASIUM_IDS = {"half_cheetah": "HalfCheetah-v5", "humanoid": "Humanoid-v5"}


def cheetah_observation(model, state):
    return np.concatenate([state.qpos[:, 1:], state.qvel], axis=1, dtype=np.float32)


def cheetah_reward(model, state, action):
    return state.qvel[:, 0] - 0.1 * (action**2).sum(axis=1)


def humanoid_observation(model, state):
    parts = [state.qpos[:, 2:], state.qvel, state.cinert[:, 1:], state.cvel[:, 1:]]
    parts += [state.qfrc_actuator[:, 6:], state.cfrc_ext[:, 1:]]
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1, dtype=np.float32)


def humanoid_reward(model, state, action):
    impact = np.minimum(5e-7 * (state.cfrc_ext**2).sum(axis=(1, 2)), 10)
    return 5 + 1.25 * state.qvel[:, 0] - 0.1 * (action**2).sum(axis=1) - impact


def humanoid_fell(model, state):
    return (state.qpos[:, 2] <= 1) | (state.qpos[:, 2] >= 2)


def make_world(task, worlds, threads):
    import gymnasium

    from rlx_world import World

    assets = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
    common = {"num_envs": worlds, "threads": threads}
    if task == "cartpole":
        return World("cartpole", **common)
    if task == "g1":
        from rlx_humanoid import build_model

        return World(model=build_model(), initial_noise=0.01, **common)
    common |= {"model": assets / f"{task}.xml", "frame_skip": 5, "normalize_actions": False, "time_limit": None}
    if task == "half_cheetah":
        return World(observation=cheetah_observation, reward=cheetah_reward, initial_noise=0.1, **common)
    return World(
        observation=humanoid_observation,
        reward=humanoid_reward,
        termination=humanoid_fell,
        initial_noise=0.01,
        **common,
    )


def register_mujoco_env(task):
    """Gymnasium's own `MujocoEnv` on the model, the substeps and the observations of one of our worlds."""
    import gymnasium
    import mujoco
    from gymnasium.envs.mujoco import MujocoEnv

    world = make_world(task, 1, 1)
    model, noise = world.model, world.settings.initial_noise
    low, high = model.actuator_ctrlrange.T
    middle, half = (high + low) / 2, np.where(low < high, (high - low) / 2, 1)

    class Env(MujocoEnv):
        def __init__(self):
            self.metadata = {"render_modes": []}
            space = gymnasium.spaces.Box(-np.inf, np.inf, world.observation_space.shape, np.float64)
            super().__init__(__file__, world.settings.frame_skip, space)
            self.action_space = world.action_space

        def _initialize_simulation(self):
            return model, mujoco.MjData(model)

        def reset_model(self):
            change = self.np_random.uniform(-noise, noise, model.nq + model.nv)
            self.set_state(self.init_qpos + change[: model.nq], change[model.nq :])
            return self.state_vector()

        def step(self, action):
            self.do_simulation(middle + half * action, self.frame_skip)
            obs = self.state_vector()
            if task != "cartpole":
                return obs, 0.0, False, False, {}
            return obs, 1 + np.cos(obs[1]), bool(abs(obs[1]) > np.pi / 15 or abs(obs[0]) > 2.4), False, {}

    gymnasium.register("Benchmark-v0", Env, max_episode_steps=world.episode_steps)
    return "Benchmark-v0"


def prepare(contender, task, threads):
    """Does the imports, and returns a function from a number of worlds to the env and its single action space."""
    if contender == "envpool":
        import envpool

        def build(worlds):
            env = envpool.make(GYMNASIUM_IDS[task], env_type="gymnasium", num_envs=worlds, num_threads=threads)
            return env, env.action_space
    elif contender in ("sync", "async"):
        import gymnasium.envs.mujoco

        name = GYMNASIUM_IDS.get(task) or register_mujoco_env(task)

        def build(worlds):
            options = {"context": "fork"} if contender == "async" else {}
            env = gymnasium.make_vec(name, worlds, contender, options, disable_env_checker=True)
            return env, env.single_action_space
    elif task == "g1_task":
        import rlx
        from rlx_humanoid import G1, G1Settings

        def build(worlds):
            env = G1(G1Settings(num_envs=worlds, threads=threads, motions="starter"), rlx.Context())
            return env, env.spec.action_space
    else:
        from rlx_world import GymnasiumVectorEnv

        def build(worlds):
            world = make_world(task, worlds, threads)
            return world if contender == "world" else GymnasiumVectorEnv(world), world.action_space

    return build


class Limit:
    """Repeats each step of a simulator, from the same states, on a bare `mujoco.batch.Batch` without sensors."""

    def __init__(self, simulator, clock):
        import copy

        import mujoco
        from mujoco.batch import Batch

        model = copy.copy(simulator.model)
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR.value
        self.batch = Batch(model, simulator.num_envs, simulator.threads)
        self.clock, self.copying = clock, 0.0
        step = simulator.step

        def copy_and_step(substeps, *arguments, **keywords):
            start = clock()
            self.batch.state[:], self.substeps = simulator.state_dict()["state"], substeps
            self.copying = clock() - start
            return step(substeps, *arguments, **keywords)

        simulator.step = copy_and_step

    def seconds(self):
        start = self.clock()
        self.batch.step(None, self.substeps)
        return self.clock() - start


def memory():
    """Resident bytes of this process, and those that its children do not share with it."""
    process = psutil.Process()
    return process.memory_info().rss + sum(child.memory_full_info().uss for child in process.children())


def main(contender, task, worlds, threads, steps, cpu_time):
    clock = time.process_time if cpu_time else time.perf_counter
    build, random = prepare(contender, task, threads), np.random.default_rng(0)

    def draw():
        return random.uniform(space.low, space.high, (worlds, *space.shape)).astype(space.dtype)

    # A first env pays for what is loaded once, which is no part of the memory per world.
    env, space = build(1)
    env.close()
    before = memory()
    env, space = build(worlds)
    env.reset()
    result = env.step(draw())
    obs = result[0] if isinstance(result, tuple) else result.obs
    size = sum(group.size for group in obs.values()) if isinstance(obs, dict) else obs.size
    used = {contender: memory() - before}
    limit = None
    if contender == "world":
        before, limit = memory(), Limit(env.simulator, clock)
        env.step(draw())
        limit.seconds()
        used["limit"] = memory() - before
    print(json.dumps({"bytes": used, "observation_size": size // worlds}), flush=True)

    for _ in sys.stdin:
        env.reset()
        seconds = dict.fromkeys(used, 0.0)
        for _ in range(steps):
            action, start = draw(), clock()
            env.step(action)
            seconds[contender] += clock() - start
            if limit:
                seconds[contender] -= limit.copying
                seconds["limit"] += limit.seconds()
        print(json.dumps({name: total / steps / worlds for name, total in seconds.items()}), flush=True)
    env.close()


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
