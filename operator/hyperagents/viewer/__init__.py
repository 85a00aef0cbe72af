"""Runs as an HTML page with plots, served live or saved as one file. It reaches them through the client alone."""
