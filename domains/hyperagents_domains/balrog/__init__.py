"""The games of the BALROG benchmark, as seeded episodes."""
