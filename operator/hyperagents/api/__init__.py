"""The three kinds, the records that workers exchange with the engines, and the CRDs made from them."""
