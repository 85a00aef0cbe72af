"""Runs and grades tasks. `runner.run_trial` is the only way to attempt one."""
