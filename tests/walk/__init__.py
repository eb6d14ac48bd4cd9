"""A seeded random walk over every control of the app. `python -m tests.walk --help` tells how to run it."""
