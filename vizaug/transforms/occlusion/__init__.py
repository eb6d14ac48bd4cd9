"""The "Occlusion" family."""
