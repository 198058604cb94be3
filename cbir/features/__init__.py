"""Feature families: each turns a picture into a vector."""
