"""A fitted model, and what can be done with one: scoring, explaining and exporting."""
