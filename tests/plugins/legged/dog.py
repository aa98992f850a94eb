"""A made-up quadruped as a URDF, and its trot as AMP JSON, with kinematics worked out by hand."""

import json

import numpy as np

import rlx

LEGS = {"FL": (0.2, 0.1), "FR": (0.2, -0.1), "RL": (-0.2, 0.1), "RR": (-0.2, -0.1)}
JOINTS = [f"{leg}_{part}_joint" for leg in LEGS for part in ("hip", "thigh", "calf")]
BONE, PAW, MASS = 0.2, 0.02, 6 + 4 * (0.5 + 1 + 0.2 + 0.05)
GROUPS = ["state", "last_action", "history_actor", "privileged_state", "pose", "root_velocity", "balance", "clock"]
GROUPS += ["foot_lift", "foot_load"]


def link(name, mass, shape, centre="0 0 0"):
    inertia = " ".join(
        f'i{axes}="{mass * 0.004 * (axes[0] == axes[1])}"' for axes in ("xx", "yy", "zz", "xy", "xz", "yz")
    )
    origin = f'<origin xyz="{centre}"/>'
    solid = f"<collision>{origin}<geometry>{shape}</geometry></collision>"
    return f'<link name="{name}"><inertial>{origin}<mass value="{mass}"/><inertia {inertia}/></inertial>{solid}</link>'


def joint(child, parent, place, axis=None, limits=(-1, 1), effort=20, more=""):
    moving = f'<axis xyz="{axis}"/><limit lower="{limits[0]}" upper="{limits[1]}" effort="{effort}" velocity="30"/>'
    inside = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{place}"/>{moving if axis else ""}{more}'
    return f'<joint name="{child}_joint" type="{"revolute" if axis else "fixed"}">{inside}</joint>'


def urdf(legs=LEGS, extra=""):
    parts, bone = [link("base", 6, '<box size=".36 .1 .1"/>')], '<box size=".02 .02 .15"/>'
    for leg, (x, y) in legs.items():
        parts += [
            link(f"{leg}_hip", 0.5, '<sphere radius=".03"/>'),
            joint(f"{leg}_hip", "base", f"{x} {y} 0", "1 0 0"),
            link(f"{leg}_thigh", 1, bone, "0 0 -.1"),
            joint(f"{leg}_thigh", f"{leg}_hip", "0 0 0", "0 1 0", (-1.5, 3)),
            link(f"{leg}_calf", 0.2, bone, "0 0 -.1"),
            joint(f"{leg}_calf", f"{leg}_thigh", f"0 0 -{BONE}", "0 1 0", (-2.6, -0.6), 40),
            link(f"{leg}_foot", 0.05, f'<sphere radius="{PAW}"/>'),
            joint(f"{leg}_foot", f"{leg}_calf", f"0 0 -{BONE}"),
        ]
    return "\n".join(['<robot name="dog">', *parts, extra, "</robot>"])


def trot(frames=31, speed=0.6, turn=0.0):
    """Rows of position, xyzw quaternion and angles, and the toes in the base's frame. A stride is 30 frames."""
    seconds = np.arange(frames) / 60
    angles, toes = [], []
    for (x, y), shift in zip(LEGS.values(), (0, np.pi, np.pi, 0), strict=True):
        phase = 4 * np.pi * seconds + shift
        ahead, down = -speed / 8 * np.cos(phase), 0.28 - 0.06 * np.maximum(np.sin(phase), 0)
        half_bend = np.arccos(np.hypot(ahead, down) / (2 * BONE))
        angles += [0 * phase, half_bend - np.arctan2(ahead, down), -2 * half_bend]
        toes += [x + ahead, y + 0 * phase, -down]
    yaw = turn * seconds
    path = np.r_[0, (speed / 60 * np.exp(1j * yaw[:-1])).cumsum()]
    base = [path.real, path.imag, 0.3 + 0 * yaw, 0 * yaw, 0 * yaw, np.sin(yaw / 2), np.cos(yaw / 2)]
    return np.transpose(base + angles), np.transpose(toes)


def amp_json(rows, toes, loop="Wrap"):
    frames = np.c_[rows, toes, np.zeros((len(rows), 30))]
    return json.dumps({"LoopMode": loop, "FrameDuration": 1 / 60, "MotionWeight": 1, "Frames": frames.tolist()})


def write(folder, name="dog.urdf", motions="motions"):
    (folder / name).write_text(urdf())
    (folder / motions).mkdir()
    (folder / motions / "trot.txt").write_text(amp_json(*trot()))
    return folder / name, folder / motions


def make(model, **settings):
    quiet = {"noise": False, "randomize": False, "lying_probability": 0, "motions": None, "threads": 1, "num_envs": 2}
    return rlx.make_env({"env": {"type": "legged", "model": str(model), "groups": GROUPS} | quiet | settings})
