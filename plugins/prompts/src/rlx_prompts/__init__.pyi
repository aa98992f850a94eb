from ._hashing import weights_hash as weights_hash
from ._prompt import Prompt as Prompt
from ._prompter import Prompter as Prompter
from ._prompter import Result as Result
