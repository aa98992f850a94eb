from rlx_buffers._replay import Transitions as Transitions
