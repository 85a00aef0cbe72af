"""A run as an HTML page with plots. It reaches the run through the client alone."""
