from ._models import compile_spec as compile_spec
from ._models import load_model as load_model
from ._models import load_spec as load_spec
from ._pictures import Camera as Camera
from ._simulator import Simulator as Simulator
