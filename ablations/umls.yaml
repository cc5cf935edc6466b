# Every encoder with the study's decoders, and the other decoders alone.
data: umls
seeds: [0]
encoders: [none, lte, rgcn, wgcn, compgcn]
decoders: [transe, distmult, conve]
models: [complex, hake, rotate, mode]
