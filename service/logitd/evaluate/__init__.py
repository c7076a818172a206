"""Measuring how well learning goes, and choosing the best model. It never changes a weight."""
