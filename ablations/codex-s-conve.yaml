# The ConvE column on CoDEx-S.
data: CoDEx-S
seeds: [0, 1, 2]
encoders: [none, lte, rgcn, wgcn, compgcn]
decoders: [conve]
