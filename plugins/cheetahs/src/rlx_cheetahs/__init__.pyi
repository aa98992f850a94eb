from ._envs import SafeCheetah as SafeCheetah
from ._envs import SafeCoupledCheetah as SafeCoupledCheetah
from .settings import CheetahSettings as CheetahSettings
