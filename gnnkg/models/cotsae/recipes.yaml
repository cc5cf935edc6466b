# `fast` was chosen on validation data; `paper` has the authors' settings. See gnnkg/config/recipes.py for the format.

fast:
  - when: {}
    set: {schedule: constant, warmup: 0, lr: 0.005, epochs: 50, batch_size: 1024, validate_every: 5}
  - when: {size: [medium, large]}
    set: {hidden_channels: 100}

paper:
  # Yang et al. (2020): their views and batch size, with one Adam optimizer.
  - when: {}
    set: {structure: transe, attributes: gru, lr: 0.015, dense_lr: 0.001, batch_size: 2000, epochs: 300, round_epochs: 10,
          validate_every: 10}
