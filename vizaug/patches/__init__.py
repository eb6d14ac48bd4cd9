"""Patches of large images and volumes: choosing where they start, cutting them, and stitching them."""
