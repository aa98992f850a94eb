from . import losses as losses
from ._ppo import PPO as PPO
from ._random import Random as Random
from ._sac import SAC as SAC
