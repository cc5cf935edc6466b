# The experiments of `gcn`, with the authors' settings. Their "WGCN + ConvE" is Conv-TransE.
data: [FB15k-237, WN18RR]
recipe: paper
seeds: [0, 1, 2]
grid:
  - encoders: [none, lte, rgcn, wgcn, compgcn]
    decoders: [transe, distmult, conve]
    models: [convtranse, wgcn+convtranse, complex]
  - encoders: [rgcn, compgcn]
    decoders: [transe, distmult, conve]
    models: [wgcn+transe, wgcn+distmult, wgcn+convtranse]
    ablations: [rat, rat-receivers, wni, wsi]
  # ltr needs one width throughout, so its control gets that width too.
  - models: [compgcn+transe]
    ablations: [ltr]
  - models: [compgcn+distmult]
    ablations: [none, ltr]
    variants: {width 150: {in_channels: 150, hidden_channels: 150}}
  - models: [compgcn+conve]
    ablations: [none, ltr]
    variants: {width 200: {in_channels: 200}}
  - encoders: [compgcn]
    decoders: [transe, distmult, conve]
    depths: [1, 2, 3]
  - encoders: [compgcn]
    decoders: [distmult, conve]
    ablations: [rat, rat-receivers, "rat,wsi", "rat-receivers,wsi"]
    pools: [none, 1000, 3000, 5000, 10000]
