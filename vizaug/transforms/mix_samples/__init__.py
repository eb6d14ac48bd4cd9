"""The "Mix samples" family."""
