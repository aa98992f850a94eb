"""CPU time of a video frame of the G1, beside MuJoCo's own renderer at its default quality.

MUJOCO_GL=osmesa python -m tests.benchmarks.pictures
"""

import time
from contextlib import closing

import mujoco

import rlx
from rlx import video_tools

FRAMES, SIZE = 20, (480, 360)


def milliseconds(draw):
    draw()
    started = time.process_time()
    for _ in range(FRAMES):
        draw()
    return 1000 * (time.process_time() - started) / FRAMES


def main():
    with closing(rlx.make_env({"env": {"type": "g1", "num_envs": 1, "motions": "starter_gaits"}})) as env:
        walk = next(clip.physics for clip in env.demonstrations() if clip.name == "gait_forward_0.7")
        frames = video_tools.frames(env, [video_tools.Scene(caption="walk", states=walk)], len(walk) // 21, SIZE)
        ours = milliseconds(lambda: next(frames))
        model = env.simulator.model
    data, camera = mujoco.MjData(model), mujoco.MjvCamera()
    data.qpos = walk[0, : model.nq]
    mujoco.mj_forward(model, data)
    camera.lookat, camera.distance, camera.azimuth, camera.elevation = data.qpos[:3], 2.9, 115, -20
    with mujoco.Renderer(model, SIZE[1], SIZE[0]) as renderer:
        renderer.update_scene(data, camera)
        plain = milliseconds(renderer.render)
    print(f"rlx, with the path: {ours:.0f} ms. MuJoCo's defaults: {plain:.0f} ms. Ratio: {plain / ours:.1f}")


if __name__ == "__main__":
    main()
