# `fast` was chosen on validation data; `paper` has the authors' settings. See gnnkg/config/recipes.py for the format.

fast:
  - when: {}
    set: {lr: 0.02, dense_lr: 0.005, weight_decay: 3, epochs: 20, hidden_channels: 32, init_maps: identity, sharpness: 8,
          concept_weight: 0.3, hierarchy_weight: 0.1, norm_weight: 0}

paper:
  # Chen et al. (2018). They sum a batch's losses at a learning rate of 0.001; this is the equivalent for the mean.
  - when: {}
    set: {contrast: paper, optimizer: sgd, lr: 0.5, batch_size: 500, epochs: 500, validate_every: 500}
