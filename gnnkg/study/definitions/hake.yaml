# HAKE's parts, beside its baselines.
data: [WN18RR, FB15k-237]
seeds: [0, 1, 2]
grid:
  - models: [hake, mode, rotate]
  - models: [hake]
    variants:
      no bias: {mixture_bias: false}
      phase only: {modulus: false}
      modulus only: {phase: false}
      modulus only, no bias: {phase: false, mixture_bias: false}
