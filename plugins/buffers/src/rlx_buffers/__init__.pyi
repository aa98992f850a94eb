from ._replay import Trajectories as Trajectories
from ._replay import Transitions as Transitions
from .dataset import Dataset as Dataset
from .demonstrations import Demonstrations as Demonstrations
from .episodes import Episodes as Episodes
