# A GNN that follows paths: on its graph, on a random one, and against counting. Every test entity is unseen.
data: [fb237_v1, WN18RR_v1, nell_v1, fb237_v2, WN18RR_v2, nell_v2]
seeds: [0, 1, 2]
models: [paths, nbfnet]
ablations: [none, rat]
