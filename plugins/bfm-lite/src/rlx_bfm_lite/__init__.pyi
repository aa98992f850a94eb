from ._agent import BFMLite as BFMLite
