"""Large-margin semi-supervised learning."""

__version__ = "0.1.0"
