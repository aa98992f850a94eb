from ._export import export_onnx as export_onnx
from ._prompt import Prompt as Prompt
from ._prompter import Prompter as Prompter
from ._prompter import Result as Result
