"""The "Blur and noise" family."""
