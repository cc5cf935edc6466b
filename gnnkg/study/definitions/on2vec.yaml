# On2Vec, without its hierarchy model, and without its matrices as well, which is TransE.
data: [YAGO26K-906-onto, umls]
seeds: [0, 1, 2]
models: [on2vec]
variants:
  no hierarchy model: {hierarchy_weight: 0}
  TransE: {hierarchy_weight: 0, projections: false}
