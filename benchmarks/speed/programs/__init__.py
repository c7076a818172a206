"""Programs that the harness starts. Each times its own steady work, and prints one JSON object."""
