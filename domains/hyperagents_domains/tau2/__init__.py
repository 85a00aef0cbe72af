"""tau2-bench: customer service with tools and a simulated user, graded by the benchmark's own evaluator."""
