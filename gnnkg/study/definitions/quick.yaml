# A small version of the study, on bundled data.
data: umls
seeds: [0, 1, 2]
grid:
  - encoders: [none, lte, rgcn, wgcn, compgcn]
    decoders: [distmult]
  - models: [compgcn+distmult]
    ablations: [rat, rat-receivers, wni, wsi, ltr]
