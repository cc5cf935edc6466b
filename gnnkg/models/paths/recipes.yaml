# `fast` was chosen on validation data; `paper` has the authors' settings. See gnnkg/config/recipes.py for the format.

fast:
  - when: {}
    set: {lr: 0.006, weight_decay: 0.1, schedule: cosine, batch_size: 128, epochs: 6, validate_every: 1000}
  - when: {size: [large, huge]}
    set: {batch_size: 256, epochs: 4}
  # Long paths are most informative in sparse graphs with few relations.
  - when: {density: sparse, relations: few}
    set: {depth: 7, least_chance: 0.00005}
  - when: {density: sparse, relations: few, size: large}
    set: {shortlist: 192, least_chance: 0.00002}
