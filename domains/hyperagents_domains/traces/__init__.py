"""The `traces` domain: tasks from the recorded conversations of an agent in production."""
