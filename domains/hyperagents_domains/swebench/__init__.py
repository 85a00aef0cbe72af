"""SWE-bench: issues of real repositories, graded by their tests."""
