"""A plugin's public names are those of its root, and the paths that a release made public still lead to them."""

import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RELEASED = {
    "rlx_cheetahs.envs": "SafeCheetah SafeCoupledCheetah",
    "rlx_cheetahs.settings": "CheetahSettings",
    "rlx_defmarl.advantages": "EpigraphReturns epigraph_returns lambda_returns standardize total_value",
    "rlx_defmarl.baselines": "InforMarl MappoLagrangian",
    "rlx_defmarl.defmarl": "DefMarl",
    "rlx_defmarl.graph": "Graph GraphTransformer",
    "rlx_defmarl.networks": "MakeEncoder Role",
    "rlx_defmarl.ppo": "TeamPpo Tensors",
    "rlx_defmarl.safety": "Safety",
    "rlx_defmarl.settings": "DefMarlSettings InforMarlSettings MappoLagrangianSettings NetworkSettings SafetySettings "
    "TeamPpoSettings",
    "rlx_emd.metrics": "emd tracking_errors",
    "rlx_fb.agent": "FB",
    "rlx_fb_cpr.agent": "FBCPR",
    "rlx_fb_cpr_aux.agent": "FBCPRAux",
    "rlx_gym.settings": "GymnasiumSettings ReturnsSettings",
    "rlx_humanoid.motion_files": "Motion ReadOptions read_motions",
    "rlx_particles.pettingzoo": "parallel_env",
    "rlx_particles.settings": "ConnectSpreadSettings CorridorSettings FormationSettings OpenArenaSettings "
    "ParticleSettings",
    "rlx_particles.tasks": "ConnectSpread Corridor Formation Line Spread Target",
    "rlx_world.sb3": "WorldVecEnv",
    "rlx_world.settings": "CartPoleSettings Columns DoublePendulumSettings MazeSettings MujocoSettings "
    "PendulumSettings Pushes Randomization WorldSettings",
}


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_path_leads_to_what_the_root_gives(path):
    module, root = importlib.import_module(path), importlib.import_module(path.partition(".")[0])
    for name in RELEASED[path].split():
        assert getattr(module, name) is getattr(root, name)


def test_no_module_declares_public_names_unless_its_root_gives_the_module():
    for source in ROOT.glob("plugins/*/src/*/*.py"):
        if re.search(r"^__all__\b.* = ", source.read_text(), re.MULTILINE):
            assert source.stem in dir(importlib.import_module(source.parent.name)), source
