# Every experiment of Zhang et al. (2022), with the fast recipe. ComplEx-N3 and paths are the lines to beat.
data: [FB15k-237, WN18RR]
seeds: [0, 1, 2]
grid:
  # Depths and pools come first, as `laptop` does not test them.
  - encoders: [compgcn]
    decoders: [transe, distmult, conve]
    depths: [1, 2, 3]
  - encoders: [compgcn]
    decoders: [distmult, conve]
    ablations: [rat, rat-receivers, "rat,wsi", "rat-receivers,wsi"]
    pools: [none, 1000, 3000, 5000, 10000]
  - encoders: [none, lte, rgcn, wgcn, compgcn]
    decoders: [transe, distmult, conve]
    models: [complex, paths]
  - encoders: [rgcn, wgcn, compgcn]
    decoders: [transe, distmult, conve]
    ablations: [rat, rat-receivers, wni, wsi, ltr]
