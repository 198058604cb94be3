"""Fitting: arrays in, plain arrays out."""
