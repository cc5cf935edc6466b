# COTSAE's parts, and the share of links that are seeds (30% by default).
data: [DOREMUS-HT, OAEI-persons]
seeds: [0, 1, 2]
models: [cotsae]
variants:
  structure only: {attributes: none}
  attributes only: {structure: none}
  no attention: {attention: false}
  no co-training: {co_training: false}
  seeds 10%: {seed_share: 0.1}
  seeds 20%: {seed_share: 0.2}
  seeds 40%: {seed_share: 0.4}
  seeds 50%: {seed_share: 0.5}
