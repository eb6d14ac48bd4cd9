"""The Resampling page: two resizes side by side, and why they differ."""
