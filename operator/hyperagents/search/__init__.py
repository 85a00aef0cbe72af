"""The method's arithmetic, free of I/O: selection, stages and statistics."""
