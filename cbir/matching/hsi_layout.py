"""The measures of the HSI descriptor, which it shares with its kernel."""

# How far the samples reach, in keypoint sigmas. Further helps whole views and hurts small crops.
REACH = 9.5
# Samples are closer together by this share at the centre, where a change of view moves least.
BULGE = 0.45
# Samples along a side, and their blur in keypoint sigmas: about their spacing at the centre,
# and for colour about half of it.
SIDE, BLUR = 17, 0.65
COLOUR_SIDE, COLOUR_BLUR = 6, 1.4
# Cells along a side: more than SIFT's four, since the hash keeps only the useful directions.
CELLS, COLOUR_CELLS = 5, 3
# The Gaussian weight of a cell, in cell widths. Overlap forgives a misplaced keypoint.
CELL_SIGMA = 0.6
DIRECTIONS = 8
# A gradient counts for a direction by how far their cosine exceeds this: two or three directions.
LEAST_COSINE = 0.6
# The lengths of the other features beside the gradient histograms' 1, for Euclidean matching.
MEAN_LENGTH, COLOUR_LENGTH = 0.5, 0.25
# Added to intensity where it divides, because the hue of a dark pixel is noise.
DARK = 16.0
# Colour that varies less than this is not stretched to full length, so its bits count for less.
FAINT_COLOUR = 0.05
