"""The inner loops of the local codes. They import Numba, so they are imported at first use."""
