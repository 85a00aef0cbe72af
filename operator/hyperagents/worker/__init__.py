"""The trusted main process of each Job."""
