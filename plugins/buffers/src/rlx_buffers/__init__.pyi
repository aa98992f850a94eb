from ._dataset import Dataset as Dataset
from ._demonstrations import Demonstrations as Demonstrations
from ._episodes import Episodes as Episodes
from ._replay import Trajectories as Trajectories
from ._replay import Transitions as Transitions
