"""The three kinds, and the CRDs made from them."""
