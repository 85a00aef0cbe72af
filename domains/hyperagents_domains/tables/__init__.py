"""Reads tables as people save them. Every cell stays text, so that labels such as NA or 007 survive."""

from hyperagents_domains.tables.files import read_splits, read_table
from hyperagents_domains.tables.table import SPLIT_COLUMN, FloatText, Reading, Row, Table, column_key, listed

__all__ = ["SPLIT_COLUMN", "FloatText", "Reading", "Row", "Table", "column_key", "listed", "read_splits", "read_table"]
