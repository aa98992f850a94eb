from .motion import Motion as Motion
from .options import ReadOptions as ReadOptions
from .reading import read_motions as read_motions
