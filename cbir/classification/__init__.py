"""Teach categories from folders, and label pictures with them."""
