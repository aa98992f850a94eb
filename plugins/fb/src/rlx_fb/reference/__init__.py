"""Reference poses for a legged robot: a prompt carries one, and the policy learns a correction to it.

`bfm_lite` is built on these parts. The FB agents use the classes named `Gait...` if `agent.practice` is set.
"""

from rlx_fb.reference._clips import Clips as Clips
from rlx_fb.reference._explorer import ReferenceExplorer as ReferenceExplorer
from rlx_fb.reference._gait import GaitExplorer as GaitExplorer
from rlx_fb.reference._gait import GaitLayout as GaitLayout
from rlx_fb.reference._gait import GaitPolicy as GaitPolicy
from rlx_fb.reference._layout import Layout as Layout
from rlx_fb.reference._layout import body_columns as body_columns
from rlx_fb.reference._layout import require_robot as require_robot
from rlx_fb.reference._mirroring import Reflection as Reflection
from rlx_fb.reference._mirroring import half_mirrored as half_mirrored
from rlx_fb.reference._model import ReferenceModel as ReferenceModel
from rlx_fb.reference._model import ReferencePolicy as ReferencePolicy
