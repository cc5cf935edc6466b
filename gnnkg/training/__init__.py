"""Training tasks, optimizers and the training loop."""
