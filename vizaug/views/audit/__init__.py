"""The Audit page: what a pipeline does to the open data's labels, and which step does it."""
