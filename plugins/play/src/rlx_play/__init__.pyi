from ._policy import Command as Command
from ._policy import Source as Source
from ._session import Session as Session
