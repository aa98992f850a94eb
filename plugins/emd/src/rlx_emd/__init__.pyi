from .metrics import emd as emd
from .metrics import tracking_errors as tracking_errors
