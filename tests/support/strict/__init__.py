"""Providers on loopback that refuse what the real ones refuse, and fail in their words.

The rules come from the makers' SDKs and documentation and from users' reports. None was tried on a live provider.
"""
