# The DistMult column on CoDEx-S under the paper's own recipe, run to its end.
data: CoDEx-S
recipe: paper
seeds: [0, 1, 2]
grid:
  - models: [distmult, lte+distmult]
  - models: [compgcn+distmult]
    ablations: [none, rat, wni]
