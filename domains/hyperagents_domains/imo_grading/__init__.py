"""Grade a solution to an olympiad problem, as IMO-GradingBench's graders did."""
