"""Settings: their schema, recipes and resolution."""
