"""Runs as terminal text. Commands import these modules only when they run, since Rich is slow to import."""
