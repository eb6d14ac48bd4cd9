"""Measures what a pipeline does to pictures and labels, and names the step that does harm."""
