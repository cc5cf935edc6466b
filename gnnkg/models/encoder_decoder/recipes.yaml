# `fast` was chosen on validation data; `paper` has the authors' settings. See gnnkg/config/recipes.py for the format.

fast:
  # No rule names both an encoder and a decoder, and an encoder's rules set only what is its own. So within a column
  # of the study, the encoder is the only difference.
  - when: {}
    set: {loss: softmax, answers_per_example: 16, hidden_channels: 256, epochs: 20, validate_every: 4, lr: 0.02,
          dense_lr: 0.001, init_maps: identity, init_norm: 0.2, dropout: 0, n3: 0.01}
  - when: {entities: [many, vast]}
    set: {loss: typed}
  # Fewer negatives cost accuracy: on CoDEx-S, 384 of its 2,034 entities lose DistMult 0.017 MRR.
  - when: {loss: softmax, entities: [many, vast]}
    set: {negatives: 4096}
  - when: {size: [large, huge]}
    set: {answers_per_example: 8, triples_per_batch_item: 128, lr: 0.03, dense_lr: 0.0003, n3: 0.035}
  - when: {encoder: rgcn}
    set: {after: [norm, tanh, dropout]}
  - when: {encoder: wgcn}
    set: {normalize: degree}
  # With target relations, a GCN with a self-loop memorizes the training triples and ignores the context edges.
  - when: {targets: some}
    set: {loop_dropout: 0.5}

  - when: {decoder: transe}
    set: {scale: 0.1, n3: 0.003}
  - when: {decoder: transe, size: medium}
    set: {hidden_channels: 128}
  - when: {decoder: transe, size: medium, loss: softmax}
    set: {negatives: 1024}
  - when: {decoder: [conve, convtranse]}
    set: {init_product: true, filters: 4, feature_dropout: 0, hidden_dropout: 0, query_l2: 0.01, n3: 0.03, epochs: 32}
  - when: {decoder: [conve, convtranse], size: medium}
    set: {hidden_channels: 384, epochs: 24, query_l2: 0.003, n3: 0.01, dense_lr: 0.0002}
  - when: {decoder: conve}
    set: {layout: interleaved, image_width: 2, kernel_size: 2}
  - when: {decoder: convtranse}
    set: {kernel_size: 3}
  - when: {decoder: [hake, mode, rotate]}
    set: {margin: 6, lr: 0.003, n3: 0}
  - when: {loss: bce}
    set: {n3: 0, query_l2: 0, dropout: 0.1}

  - when: {size: [tiny, small]}
    set: {hidden_channels: 128, epochs: 60}
  - when: {size: tiny}
    set: {epochs: 200, validate_every: 10}
  - when: {decoder: [hake, rotate], size: [tiny, small]}
    set: {hidden_channels: 256}
  - when: {decoder: complex, size: [tiny, small, medium, large], loss: [softmax, bce, adversarial]}
    set: {hidden_channels: 1024, relation_weight: 0.1}
  - when: {decoder: complex, size: medium}
    set: {hidden_channels: 512, answers_per_example: 4, epochs: 25, n3: 0.013}

  - when: {loss: typed}
    set: {hidden_channels: 256, epochs: 40, validate_every: 4, triples_per_batch_item: 24, lr: 0.07, dense_lr: 0.0003, n3: 0.05,
          init_std: 0.002, init_relation_std: 0.3, init_maps: silent, message_dropout: 0}
  # Batch norm fixes the scale of every channel, which cancels N3 regularization.
  - when: {loss: typed, encoder: [rgcn, wgcn, compgcn]}
    set: {after: [tanh, dropout]}
  - when: {loss: typed, encoder: lte}
    set: {after: [dropout]}
  - when: {loss: typed, density: sparse}
    set: {epochs: 48, lr: 0.15, n3: 0.06}
  - when: {loss: typed, decoder: [distmult, complex, conve, convtranse], relations: many}
    set: {relation_weight: 1}
  - when: {loss: typed, entities: vast}
    set: {sparse: true, fan_out: 10}
  - when: {loss: typed, decoder: transe}
    set: {n3: 0.0002, lr: 0.012, dense_lr: 0.00003}
  - when: {loss: typed, decoder: transe, density: sparse}
    set: {n3: 0, lr: 0.03}
  - when: {loss: typed, decoder: [conve, convtranse]}
    set: {query_l2: 0.04, n3: 0.06, dense_lr: 0.0007, init_relation_std: 0.03}
  - when: {loss: typed, decoder: [conve, convtranse], density: dense, size: [small, medium, large]}
    set: {hidden_channels: 384, query_l2: 0.08, input_dropout: 0.1}
  - when: {loss: typed, decoder: [conve, convtranse], density: sparse}
    set: {init_crossed: 0.75, query_l2: 0.02, n3: 0.3, lr: 0.05}
  - when: {loss: typed, decoder: complex}
    set: {hidden_channels: 512, n3: 0.08}
  - when: {loss: typed, decoder: complex, density: sparse}
    set: {lr: 0.05}
  - when: {loss: typed, decoder: complex, density: dense, relations: many}
    set: {hidden_channels: 768, epochs: 32, relation_weight: 2}
  - when: {loss: typed, decoder: [hake, mode, rotate]}
    set: {lr: 0.003, n3: 0}
  - when: {loss: typed, decoder: hake}
    set: {hidden_channels: 512, epochs: 48, validate_every: 16, margin: 12, negatives: 128, lr: 0.002, dense_lr: 0.00008,
          modulus_weight: 1}
  # On a sparse hierarchy, the paper's loss is more accurate than typed negatives.
  - when: {decoder: [hake, mode, rotate], entities: [many, vast], density: sparse, size: [medium, large]}
    set: {loss: adversarial, negatives: 64, temperature: 0.5, margin: 6, hidden_channels: 512, epochs: 40,
          validate_every: 10, triples_per_batch_item: 10, lr: 0.0045, dense_lr: 0.00002}
  - when: {decoder: hake, loss: adversarial, density: sparse, size: [medium, large]}
    set: {modulus_weight: 0.5, phase_weight: 1.5}
  - when: {size: huge}
    set: {hidden_channels: 128, epochs: 10, validate_every: 1, fan_out: 5}
  - when: {loss: softmax, size: huge}
    set: {negatives: 1024}

  # An entity outside the target triples is trained only as a message source, so its own output grows without bound.
  - when: {targets: some}
    set: {unlabeled: regularize}
  # Under these distances a small embedding is close to every query, so regularization would not lower its score.
  - when: {targets: some, decoder: [hake, mode, rotate]}
    set: {unlabeled: negative}

paper:
  # Graphs other than WN18RR get the settings for FB15k-237.
  # Zhang, Wang, Ye and Wu (2022), from their release.
  - when: {}
    set: {loss: bce, epochs: 500, batch_size: 256, lr: 0.001, hidden_channels: 200}
  - when: {encoder: [lte, none], decoder: conve}
    set: {layout: interleaved, image_width: 10}
  - when: {encoder: lte, decoder: transe}
    set: {offset: true, after: []}
  - when: {encoder: compgcn, decoder: conve}
    set: {in_channels: 100}
  - when: {encoder: compgcn, decoder: distmult}
    set: {in_channels: 100, mid_channels: 150, num_layers: 2}
  - when: {encoder: [compgcn, rgcn], decoder: transe}
    set: {dropout: 0.2}
  - when: {encoder: compgcn, decoder: transe, ablation: wni}
    set: {after: [tanh, dropout]}
  - when: {encoder: compgcn, decoder: distmult, ablation: ltr}
    set: {in_channels: 150, hidden_channels: 150}
  - when: {encoder: compgcn, decoder: conve, ablation: ltr}
    set: {in_channels: 200}
  - when: {encoder: rgcn}
    set: {hidden_channels: 150, num_blocks: 5}
  - when: {encoder: rgcn, decoder: conve}
    set: {hidden_channels: 128, num_blocks: 8}
  # The authors' code applies dropout twice, at 0.1 and then 0.3 or 0.2; these single probabilities are equivalent.
  - when: {encoder: rgcn, decoder: [distmult, conve, convtranse]}
    set: {dropout: 0.37}
  - when: {encoder: rgcn, decoder: transe}
    set: {dropout: 0.28}
  - when: {encoder: wgcn}
    set: {lr: 0.002, batch_size: 128, patience: 100}
  - when: {encoder: wgcn, decoder: transe}
    set: {after: [tanh]}
  - when: {encoder: wgcn, decoder: [distmult, conve, convtranse]}
    set: {in_channels: 100, mid_channels: 150, num_layers: 2}
  - when: {encoder: wgcn, decoder: [distmult, conve, convtranse], ablation: wni}
    set: {after: [tanh, dropout]}

  - when: {benchmark: wn18rr, encoder: compgcn}
    set: {in_channels: none, mid_channels: none, hidden_channels: 200, num_layers: 1}
  - when: {benchmark: wn18rr, encoder: compgcn, decoder: transe}
    set: {hidden_channels: 100, message_dropout: 0.2, after: [norm, tanh, dropout]}
  - when: {benchmark: wn18rr, encoder: compgcn, decoder: conve}
    set: {message_dropout: 0.2}
  - when: {benchmark: wn18rr, encoder: [compgcn, lte, none], decoder: conve}
    set: {filters: 250, filter_bias: true, feature_dropout: 0.1, hidden_dropout: 0.4}
  - when: {benchmark: wn18rr, encoder: wgcn, decoder: [conve, convtranse]}
    set: {in_channels: none, num_layers: 1, after: [norm, dropout]}
  - when: {benchmark: wn18rr, encoder: [lte, none], decoder: transe}
    set: {hidden_channels: 100}

  # Zhang, Cai, Zhang and Wang (2020). Epochs are their steps; RotatE takes ModE's settings.
  - when: {decoder: [hake, mode, rotate]}
    set: {loss: adversarial, schedule: drop, validate_every: 10, batch_size: 1024, negatives: 256, margin: 9, epochs: 188}
  - when: {decoder: hake}
    set: {hidden_channels: 2000, lr: 5e-5, modulus_weight: 3.5, phase_weight: 1}
  - when: {decoder: mode}
    set: {hidden_channels: 1000, lr: 1e-4}
  - when: {decoder: rotate}
    set: {hidden_channels: 2000, lr: 1e-4}
  - when: {benchmark: wn18rr, decoder: [hake, mode, rotate]}
    set: {batch_size: 512, negatives: 1024, margin: 6, temperature: 0.5, epochs: 236}
  - when: {benchmark: wn18rr, decoder: hake}
    set: {hidden_channels: 1000, modulus_weight: 0.5, phase_weight: 0.5}
  - when: {benchmark: wn18rr, decoder: mode}
    set: {hidden_channels: 500}
  - when: {benchmark: wn18rr, decoder: rotate}
    set: {hidden_channels: 1000}
  - when: {benchmark: yago3-10, decoder: hake}
    set: {hidden_channels: 1000, margin: 24, lr: 2e-4, modulus_weight: 1, phase_weight: 0.5, epochs: 85}
  - when: {encoder: [lte, rgcn, wgcn, compgcn], decoder: [hake, rotate]}
    set: {radius: 1}

  # Lacroix et al. (2018), with the relation prediction of Chen et al. (2021). The number of epochs is ours.
  - when: {decoder: complex}
    set: {loss: softmax, answers_per_example: 1, hidden_channels: 2000, init_std: 0.001, optimizer: adagrad, lr: 0.1,
          batch_size: 1000, epochs: 200, validate_every: 5, n3: 0.05, relation_weight: 4}
  - when: {benchmark: wn18rr, decoder: complex}
    set: {batch_size: 100, n3: 0.1, relation_weight: 0.05}
  - when: {benchmark: codex-s, decoder: complex}
    set: {lr: 0.01, n3: 0.01, relation_weight: 0.125}
