"""What each of the two processes of `test_two_ranks.py` does, in the folder that it is given."""

import sys
from pathlib import Path

import rlx
from rlx_buffers import Episodes
from rlx_fb import FB
from tests.integration import tiny
from tests.integration.stopping import run_until_stopped

if __name__ == "__main__":
    for name, stop in (("fb_cpr_aux", (FB.update, 3)), ("defmarl", (Episodes.add, 11))):
        folder, recipe = Path(sys.argv[1]) / name, getattr(tiny, name)()
        rlx.run(recipe, out=folder / "whole")
        run_until_stopped(recipe, folder / "stopped", stop)
        rlx.resume(folder / "stopped", trust_code=True)
