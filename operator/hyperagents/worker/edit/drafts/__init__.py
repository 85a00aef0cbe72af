"""Lets an editor score its files on train tasks before it settles."""
