"""Finds, fetches and unpacks the images of tasks."""
