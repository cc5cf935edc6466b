# Typer's baselines, its three ablations, and its sweeps over width, negatives and window.
data: [FB-AUTO, JF17K]
seeds: [0, 1, 2]
grid:
  - models: [typer, m-distmult, m-cp, hsimple, hype]
  - models: [typer]
    variants:
      no roles: {roles: false}
      no sub-relations: {sub_relations: false}
      window 1: {window: 1}
      window 4: {window: 4}
      window 10: {window: 10}
      width 40: {hidden_channels: 40}
      width 100: {hidden_channels: 100}
      negatives 10: {negatives: 10}
      negatives 50: {negatives: 50}
