"""The discriminator."""

from torch import Tensor

from rlx_fb_cpr.settings import DiscriminatorSettings
from rlx_toolkit import Inputs, Layers, Network


class Discriminator(Network):
    """The logit that a pair [z, s] comes from the demonstrations."""

    def __init__(self, settings: DiscriminatorSettings, inputs: Inputs, z_dim: int) -> None:
        super().__init__(inputs)
        self.net = Layers().mlp(z_dim + inputs.size, settings.width, settings.layers, 1)

    def forward(self, pairs: Tensor) -> Tensor:
        return self.net(pairs).squeeze(-1).float()

    def input_gradient(self, pairs: Tensor) -> Tensor:
        """d logit_i / d pair_i by the chain rule. torch.compile cannot differentiate autograd's gradient."""
        first, norm, squash, *rest, last = self.net
        centred = first(pairs)
        centred = centred - centred.mean(-1, keepdim=True)
        scale = (centred.square().mean(-1, keepdim=True) + norm.eps).rsqrt()
        unit = centred * scale
        hidden = squashed = squash(unit * norm.weight + norm.bias)
        active = []
        for linear in rest[::2]:
            hidden = linear(hidden).relu()
            active.append((linear, hidden > 0))
        slope = last.weight
        for linear, is_active in reversed(active):
            slope = (slope * is_active) @ linear.weight
        slope = slope * (1 - squashed.square()) * norm.weight
        slope = scale * (slope - slope.mean(-1, keepdim=True) - unit * (slope * unit).mean(-1, keepdim=True))
        return (slope @ first.weight).float()
