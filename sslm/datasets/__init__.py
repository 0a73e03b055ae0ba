"""Built-in data, users' files, splits and preprocessing."""
