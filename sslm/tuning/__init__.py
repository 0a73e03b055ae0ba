"""Fits a grid for any number of classes and picks a point of it."""
