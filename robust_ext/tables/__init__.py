"""Tables on disk: reading them as people save them, and writing them for spreadsheets."""

from robust_ext.tables.reading import read_table
from robust_ext.tables.writing import write_csv

__all__ = ["read_table", "write_csv"]
