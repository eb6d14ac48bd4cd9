"""A seeded random walk over every control of the app. `python -m tests.browser.walk --help` tells how to run it."""
