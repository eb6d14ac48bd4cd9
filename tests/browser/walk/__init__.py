"""A seeded random walk over every control of the app. See `python -m tests.browser.walk --help`."""
