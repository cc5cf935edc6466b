# Whether co-training and joint attention help COTSAE, with its paper's own views.
data: DOREMUS-HT
recipe: paper
seeds: [0, 1, 2]
models: [cotsae]
variants:
  no attention: {attention: false}
  no co-training: {co_training: false}
