"""One package per model, each with a `spec` module that declares it."""
