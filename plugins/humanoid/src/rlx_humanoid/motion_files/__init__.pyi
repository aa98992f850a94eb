from .reading import Motion as Motion
from .reading import ReadOptions as ReadOptions
from .reading import read_motions as read_motions
