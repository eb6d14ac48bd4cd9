"""The "Colour" family."""
