"""Shows runs as an HTML page with plots, served live or saved as one file. It reads runs only through the client."""
