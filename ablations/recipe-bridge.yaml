# From the paper's recipe to the fast one on CoDEx-S. Each variant adds one change to those before it, and the last has
# the fast recipe's settings.
data: CoDEx-S
recipe: paper
seeds: [0, 1, 2]
grid:
  - models: [distmult]
    variants:
      1 loss: {loss: softmax, answers_per_example: 16}
      2 regularization: {loss: softmax, answers_per_example: 16, n3: 0.01}
      3 initialization: {loss: softmax, answers_per_example: 16, n3: 0.01, init_maps: identity, init_norm: 0.2}
      4 architecture: {loss: softmax, answers_per_example: 16, n3: 0.01, init_maps: identity, init_norm: 0.2,
                       hidden_channels: 256}
      5 learning rates: {loss: softmax, answers_per_example: 16, n3: 0.01, init_maps: identity, init_norm: 0.2,
                         hidden_channels: 256, lr: 0.02, dense_lr: 0.001, schedule: linear, warmup: 0.1,
                         batch_size: 512, epochs: 20, validate_every: 4}
  - models: [compgcn+distmult]
    variants:
      1 loss: {loss: softmax, answers_per_example: 16}
      2 regularization: {loss: softmax, answers_per_example: 16, n3: 0.01, dropout: 0}
      3 initialization: {loss: softmax, answers_per_example: 16, n3: 0.01, dropout: 0, init_maps: identity,
                         init_norm: 0.2}
      4 architecture: {loss: softmax, answers_per_example: 16, n3: 0.01, dropout: 0, init_maps: identity,
                       init_norm: 0.2, hidden_channels: 256, num_layers: 1, in_channels: none, mid_channels: none}
      5 learning rates: {loss: softmax, answers_per_example: 16, n3: 0.01, dropout: 0, init_maps: identity,
                         init_norm: 0.2, hidden_channels: 256, num_layers: 1, in_channels: none, mid_channels: none,
                         lr: 0.02, dense_lr: 0.001, schedule: linear, warmup: 0.1, batch_size: 512, epochs: 20,
                         validate_every: 4}
