# The heart of `gcn`, at a size for one night on two cores: 37 runs on each of the paper's graphs, and
# `paths` as the line to beat.
data: [FB15k-237, WN18RR]
seeds: [0, 1, 2]
grid:
  - encoders: [none, lte, rgcn, wgcn, compgcn]
    decoders: [distmult]
  - models: [compgcn+distmult]
    ablations: [rat, wni, wsi, ltr]
  - encoders: [none, lte, rgcn, wgcn, compgcn]
    decoders: [transe, conve]
    seeds: [0]
  - models: [paths]
    seeds: [0]
