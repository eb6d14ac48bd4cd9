"""Decoders for image and volume formats. Each checks the size limits before it decodes."""
