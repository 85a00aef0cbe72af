"""The prepare Job: from the sources that a manifest names to the archive."""
