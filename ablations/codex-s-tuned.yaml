# The DistMult column on CoDEx-S, and WSI, with a search of the same size for every arm.
data: CoDEx-S
tune: 10
seeds: [0, 1, 2]
grid:
  - encoders: [rgcn, compgcn, wgcn, lte, none]
    decoders: [distmult]
  - models: [compgcn+distmult]
    ablations: [wsi]
