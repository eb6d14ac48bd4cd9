"""The Lessons page: each lesson shows a common mistake beside the right way."""
