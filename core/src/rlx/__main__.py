"""`python -m rlx`, which is also how `torchrun` starts a run."""

from rlx._cli import main

if __name__ == "__main__":
    main()
