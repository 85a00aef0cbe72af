"""Looks at a project and its data, and drafts a manifest."""
