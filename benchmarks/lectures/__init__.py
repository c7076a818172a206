"""The experiments of two lectures, on adaptive gradient descent and on subgradient methods."""
