"""Volumes: three linked views of a volume, and of what a recipe, a patch or a slice makes of it."""
