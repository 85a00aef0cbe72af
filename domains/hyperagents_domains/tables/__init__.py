"""Reads tables as people save them. Every cell stays text, so that labels such as NA or 007 survive."""

from hyperagents_domains.tables.files import read_splits, read_table
from hyperagents_domains.tables.table import Row, Table, column_key

__all__ = ["Row", "Table", "column_key", "read_splits", "read_table"]
