"""The trusted side of a sandbox: starts it and talks to it."""
