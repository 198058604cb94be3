"""How a scale space is divided into levels."""

import numpy as np

#: As in SIFT, whose repeatability peaks there.
LEVELS_PER_OCTAVE = 3
#: An octave keeps two more, as a blob must beat the levels on either side of its own.
STORED_LEVELS = LEVELS_PER_OCTAVE + 2
#: The blur of each octave's first level, in its own pixels. Below SIFT's 1.6, so that a small
#: picture has enough keypoints without being enlarged.
FIRST_SIGMA = 1.1
SIGMAS = FIRST_SIGMA * 2 ** (np.arange(STORED_LEVELS) / LEVELS_PER_OCTAVE)
#: Follows each level, since kernels read and write whole vectors.
GAP = 96
