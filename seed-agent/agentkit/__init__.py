"""What both agents are built from: a model client, two tools and a tool loop."""
