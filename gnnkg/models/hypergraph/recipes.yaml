# `fast` was chosen on validation data; `paper` has the authors' settings. See gnnkg/config/recipes.py for the format.

fast:
  - when: {}
    set: {negatives: 256, per_position: true, lr: 0.02, dropout: 0.2, epochs: 20, validate_every: 5, triples_per_batch_item: 16}
  - when: {size: [small, medium]}
    set: {epochs: 30, hidden_channels: 400, negatives: 128, dropout: 0.3}
  - when: {size: [large, huge]}
    set: {typed_share: 0.5, negatives: 128, dropout: 0.3, triples_per_batch_item: 64, epochs: 8, validate_every: 8}
  - when: {model: typer}
    set: {lr: 0.005, scale: 8, sub_relation_start: 1}
  - when: {model: typer, size: [small, medium]}
    set: {scale: 2, l2: 0.01, lr: 0.003, dropout: 0.45}
  - when: {model: typer, size: [large, huge]}
    set: {scale: 1, lr: 0.01}
  - when: {model: [m-distmult, m-cp]}
    set: {optimizer: adagrad, lr: 0.1, schedule: constant, hidden_channels: 200}
  - when: {model: hsimple}
    set: {lr: 0.002, hidden_channels: 200}
  - when: {model: [m-distmult, m-cp, hsimple, hype], size: [small, medium]}
    set: {dropout: 0.5}
  - when: {model: m-cp, size: [small, medium]}
    set: {lr: 0.03}
  - when: {model: hsimple, size: [small, medium]}
    set: {lr: 0.006}

paper:
  # Wang et al. (2021), with Adagrad for the Adam they state; baselines as in the HypE release.
  - when: {}
    set: {optimizer: adagrad, lr: 0.1, batch_size: 128, epochs: 1000, validate_every: 100}
  - when: {model: [m-distmult, m-cp, hsimple, hype]}
    set: {dropout: 0.2}
  - when: {model: [m-distmult, m-cp]}
    set: {lr: 0.02}
  - when: {model: m-cp}
    set: {hidden_channels: 34}
  - when: {model: hsimple}
    set: {lr: 0.01}
