# paths, and paths without each family of its evidence.
data: [FB15k-237, WN18RR, CoDEx-S]
seeds: [0, 1, 2]
grid:
  - models: [paths]
  - models: [paths]
    ablations: [no-links, no-paths, no-similar-heads, no-similar-tails, no-priors]
    seeds: [0]
