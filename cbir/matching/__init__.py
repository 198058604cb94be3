"""Keypoints, local descriptors, and the geometry between two pictures."""
