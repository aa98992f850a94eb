from .env import G1 as G1
from .model import build_model as build_model
from .robot import BODY_NAMES as BODY_NAMES
from .robot import GAINS as GAINS
from .robot import JOINT_NAMES as JOINT_NAMES
from .robot import JOINT_RANGES as JOINT_RANGES
from .settings import G1Settings as G1Settings
from .skeleton import body_poses as body_poses
