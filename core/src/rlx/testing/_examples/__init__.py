"""A small component of each kind: the contract kit's default partners, and the files that `rlx new-plugin` copies.

So each file uses only public names, stands alone, and has the word Example only in the names of its classes.
"""
