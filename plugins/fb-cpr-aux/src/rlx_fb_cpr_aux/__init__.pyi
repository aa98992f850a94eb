from ._agent import FBCPRAux as FBCPRAux
