"""Dense matching of a stereo pair, down to a point cloud."""
