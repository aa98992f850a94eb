from ._env import RobotTeam as RobotTeam
from .settings import RobotTeamSettings as RobotTeamSettings
from .settings import Speeds as Speeds
