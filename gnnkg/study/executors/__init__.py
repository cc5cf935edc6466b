"""Run a study's jobs in this process, in local processes, or on a Ray cluster."""
