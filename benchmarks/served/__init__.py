"""The parts of `benchmarks.loss`: the three ways of scoring, the peers, and the useless fields."""
