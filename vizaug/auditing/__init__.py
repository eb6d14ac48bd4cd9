"""The audit: runs a pipeline on data and on probes (synthetic samples), and names the steps at fault."""
