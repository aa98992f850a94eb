from .agent import FBCPRAux as FBCPRAux
