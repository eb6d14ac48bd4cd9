"""The "Crop and pad" family."""
