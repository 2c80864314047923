"""Reading a matrix file the way the commands do."""

from .api.inputs import default_file, read_matrix

__all__ = ["default_file", "read_matrix"]
