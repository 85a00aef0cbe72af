"""Prove an olympiad problem of IMO-ProofBench, for a judge's marks."""
