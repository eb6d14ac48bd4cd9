"""The "Flip and turn" family."""
