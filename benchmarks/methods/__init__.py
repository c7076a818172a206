"""The experiments of docs/methods.md, on adaptive gradient descent and on subgradient methods."""
