# The paper's own recipe on FB15k-237, run to its end. It needs a GPU.
data: FB15k-237
recipe: paper
seeds: [0]
set: {precision: bfloat16}
grid:
  - models: [compgcn+conve, distmult, lte+distmult]
  - models: [compgcn+distmult]
    ablations: [none, rat, wni]
