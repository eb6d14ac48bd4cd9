"""The "Resize" family."""
