"""Exports pipelines as code for other libraries, and imports theirs, without importing those libraries."""
