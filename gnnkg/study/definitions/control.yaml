# A positive control: a held-out item's group shows only in its context edges, so RAT and WNI must hurt.
data: context-control
seeds: [0, 1, 2]
set: {targets: member}
models: [distmult, lte+distmult, compgcn+distmult]
ablations: [none, rat, rat-receivers, wni]
