"""The inner loops of hand-made families. They import Numba, so they are imported at first use."""
