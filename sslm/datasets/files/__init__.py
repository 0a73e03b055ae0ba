"""The one reader of users' files: CSV and TSV, workbooks, Parquet and SVMlight."""

from sslm.datasets.files.source import Options
from sslm.datasets.files.training import TrainingData, read_training

__all__ = ["Options", "TrainingData", "read_training"]
