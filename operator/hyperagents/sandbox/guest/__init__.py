"""The programs that run inside a sandbox. They use only the standard library of Python 3.9."""
