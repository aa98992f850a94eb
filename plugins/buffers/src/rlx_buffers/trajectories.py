from rlx_buffers._replay import Trajectories as Trajectories
