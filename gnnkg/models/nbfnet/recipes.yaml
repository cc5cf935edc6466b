# `fast` was chosen on validation data; `paper` has the authors' settings. See gnnkg/config/recipes.py for the format.

fast:
  # In equal time, more queries under a sum beat fewer under PNA.
  - when: {}
    set: {loss: softmax, answers_per_example: 4, negatives: none, aggregation: sum, lr: 0.01, batch_size: 8, epochs: 2,
          most_examples: 4096, validate_every: 1000}
  - when: {size: tiny}
    set: {epochs: 8}
  - when: {size: [large, huge]}
    set: {batch_size: 16, epochs: 4, most_examples: 16384}

paper:
  - when: {}
    set: {loss: adversarial, negatives: 32, temperature: 0.5, lr: 0.005, batch_size: 64, epochs: 10, validate_every: 1}
  # WordNet's settings.
  - when: {relations: few}
    set: {temperature: 1, dependent: false}
  - when: {benchmark: wn18rr}
    set: {batch_size: 16}
