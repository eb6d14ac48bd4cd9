"""The "Labels" family."""
