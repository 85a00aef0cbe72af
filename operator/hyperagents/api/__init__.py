"""The three resource kinds (EvolutionRun, Generation and Evaluation), and the CRDs made from them."""
