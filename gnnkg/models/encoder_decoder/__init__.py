"""Link prediction with any encoder and any decoder."""
