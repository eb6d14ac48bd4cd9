"""The audit's checks. Each module explains its method, and names its thresholds at the top."""
