from ._deploy import export_deploy as export_deploy
from ._one_file import export_onnx as export_onnx
from ._sim2sim.check import Sim2Sim as Sim2Sim
from ._sim2sim.trials import Trial as Trial
