from ._agent import FBCPR as FBCPR
from .settings import CriticSettings as CriticSettings
from .settings import FBCPRSettings as FBCPRSettings
