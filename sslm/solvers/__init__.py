"""The mathematics: arrays in, coefficients out."""
