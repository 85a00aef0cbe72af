"""Coding exercises with hidden tests, laid out as in Aider-AI/polyglot-benchmark."""
