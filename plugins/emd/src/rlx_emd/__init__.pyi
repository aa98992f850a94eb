from ._metrics import emd as emd
from ._metrics import tracking_errors as tracking_errors
from ._prioritizer import EMDPrioritizer as EMDPrioritizer
from ._tracking import Tracking as Tracking
