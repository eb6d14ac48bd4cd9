"""The "Choice" family."""
