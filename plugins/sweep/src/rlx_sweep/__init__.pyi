from ._compare.comparison import Comparison as Comparison
from ._compare.comparison import compare as compare
from ._runs import as_text as as_text
from ._runs import find_runs as find_runs
from ._runs import settings_of as settings_of
from ._runs import sweep_of as sweep_of
from ._sweep.running import sweep as sweep
