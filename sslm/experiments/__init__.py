"""Config -> tasks -> journal -> summary."""
