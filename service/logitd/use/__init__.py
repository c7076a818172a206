"""Using a learned model: predicting, explaining, exporting and serving it."""
