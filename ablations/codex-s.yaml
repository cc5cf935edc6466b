# The study at a size for two CPU cores. ConvE has a file of its own.
data: CoDEx-S
seeds: [0, 1, 2]
grid:
  - encoders: [none, lte, rgcn, wgcn, compgcn]
    decoders: [transe, distmult]
    models: [complex]
  - models: [compgcn+distmult, compgcn+transe]
    ablations: [rat, rat-receivers, wni, wsi, ltr]
  - models: [rgcn+distmult, wgcn+distmult]
    ablations: [rat, wni, wsi]
  - models: [compgcn+transe]
    depths: [1, 2, 3]
  - models: [compgcn+distmult]
    depths: [1, 2]
  - models: [compgcn+transe]
    ablations: [rat, rat-receivers, "rat,wsi", "rat-receivers,wsi"]
    pools: [none, 20, 200]
