"""Passes requests on to users' own services and to package mirrors."""
