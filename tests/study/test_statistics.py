"""The statistics, on simulated results with known effects."""

import numpy as np
import pytest
import scipy.stats

from gnnkg.evaluation.metrics import compute_block_scores
from gnnkg.study.claims import CONTRADICTED, INCONCLUSIVE, NOT_RUN, SUPPORTED, evaluate_gcn_claims
from gnnkg.study.job import ExperimentKey
from gnnkg.study.statistics import MARGIN, Effect, compute_effects, group_by_cell

KEY = ExperimentKey("d", "m")


def simulate_effects(effect, noise, seed_count=3, sample_count=1500):
    return [
        Effect("", KEY, KEY, tuple(row))
        for row in np.random.default_rng(0).normal(effect, noise, (sample_count, seed_count))
    ]


def test_interval_matches_paired_t_test():
    treatment, control = np.random.default_rng(0).random((2, 5))
    assert Effect("", KEY, KEY, tuple(treatment - control)).compute_t_interval() == pytest.approx(
        tuple(scipy.stats.ttest_rel(treatment, control).confidence_interval())
    )


def test_coverage_and_false_equivalence_rates_are_nominal():
    assert np.mean(
        [low < 0.02 < high for low, high in map(Effect.compute_t_interval, simulate_effects(0.02, 0.01))]
    ) == pytest.approx(0.95, abs=0.02)
    assert np.mean([effect.is_equivalent(MARGIN) for effect in simulate_effects(MARGIN, 0.002)]) == pytest.approx(
        0.05, abs=0.02
    )


def test_noise_is_not_equivalence():
    assert (
        np.mean([effect.classify(MARGIN) == "unclear" for effect in simulate_effects(0, 0.05, sample_count=300)]) > 0.9
    )
    assert Effect("", KEY, KEY, (0.0,)).classify(MARGIN) == "unclear"


GCN = "compgcn+distmult"
CLAIMED_SCORES = {
    ("distmult", "", 0, 0): 0.25,
    ("lte+distmult", "", 0, 0): 0.35,
    (GCN, "", 0, 0): 0.35,
    (GCN, "", 2, 0): 0.34,
    **{(GCN, ablation, 0, 0): 0.35 for ablation in ("rat", "wni", "wsi", "ltr", "rat,wsi")},
    (GCN, "rat", 0, 10): 0.35,
    (GCN, "rat,wsi", 0, 10): 0.1,
}


def simulate_verdicts(true_scores, noise=0.0005, density=18, unconverged_cell=None, seed_count=3):
    rng = np.random.default_rng(1)
    rows = []
    for seed in range(seed_count):
        seed_offset = rng.normal(0, 0.05)  # common to a seed's cells, so pairing must remove it
        for cell, mrr in true_scores.items():
            key = ExperimentKey("d", *cell)
            num_layers = (key.depth or 1) if key.model == GCN else 0
            row = key._asdict() | {"seed": seed, "status": "done", "metric": "mrr", "num_layers": num_layers}
            row["mrr"] = mrr + seed_offset + rng.normal(0, noise)
            row["train_seconds"] = 1 + num_layers
            row["controls"] = key.list_controls(num_layers)
            row["final_slope"] = 0.05 if cell == unconverged_cell else 0
            rows.append(row)
    cells = group_by_cell(rows)
    return [verdict.verdict for verdict in evaluate_gcn_claims(cells, compute_effects(cells), density, MARGIN)]


@pytest.mark.parametrize(
    "claim, cell, mrr",
    [
        (1, ("distmult", "", 0, 0), 0.36),
        (2, (GCN, "", 2, 0), 0.4),
        (4, (GCN, "wni", 0, 0), 0.3),
        (5, (GCN, "wsi", 0, 0), 0.3),
        (3, (GCN, "rat-receivers", 0, 0), 0.3),
        (6, (GCN, "rat", 0, 10), 0.3),
        (6, (GCN, "rat,wsi", 0, 10), 0.35),
        (7, (GCN, "ltr", 0, 0), 0.4),
        (8, ("lte+distmult", "", 0, 0), 0.3),
    ],
)
def test_planted_effect_contradicts_only_its_claim(claim, cell, mrr):
    assert simulate_verdicts(CLAIMED_SCORES | {cell: mrr}) == [
        CONTRADICTED if number == claim else SUPPORTED for number in range(1, 9)
    ]


def test_verdicts_depend_on_density_noise_and_missing_cells():
    assert simulate_verdicts(CLAIMED_SCORES, density=2)[4] == CONTRADICTED
    assert simulate_verdicts(CLAIMED_SCORES | {(GCN, "wsi", 0, 0): 0.2}, density=2) == [SUPPORTED] * 8
    assert (
        set(simulate_verdicts(CLAIMED_SCORES, noise=0.3))
        == set(simulate_verdicts(CLAIMED_SCORES, seed_count=1))
        == {INCONCLUSIVE}
    )
    assert set(simulate_verdicts({(GCN, "", 0, 0): 0.3})) == {NOT_RUN}


@pytest.mark.parametrize("mrr", [0.35, 0.2])
def test_unconverged_model_decides_no_claim(mrr):
    cell = GCN, "wni", 0, 0
    assert (
        simulate_verdicts(CLAIMED_SCORES | {cell: mrr}, unconverged_cell=cell)
        == [SUPPORTED] * 3 + [INCONCLUSIVE] + [SUPPORTED] * 4
    )


def test_block_bootstrap_matches_bootstrap_over_triples():
    rng = np.random.default_rng(0)
    triples = np.tile(np.arange(3000)[:, None], (2, 3))  # a head query and a tail query each
    control = np.tile(rng.integers(1, 20, 3000), 2)
    treatment = np.maximum(1, control + np.tile(rng.integers(-2, 2, 3000), 2))
    blocks = np.subtract(*(compute_block_scores(triples, ranks, "mrr") for ranks in (treatment, control)))
    triple_differences = (1 / treatment - 1 / control)[:3000]
    low, high = scipy.stats.bootstrap([triple_differences], np.mean, n_resamples=2000, rng=0).confidence_interval
    assert blocks.mean() == pytest.approx(triple_differences.mean(), abs=1e-4)
    interval = Effect("", KEY, KEY, (0.0,), tuple(blocks)).compute_bootstrap_interval()
    assert interval == pytest.approx((low, high), abs=0.1 * (high - low))


def test_gain_must_be_significant_over_seeds_and_triples():
    differences = 0.0010, 0.0011, 0.0009
    assert Effect("", KEY, KEY, differences, (0.002, 0.0) * 64).is_significant_gain()
    assert not Effect("", KEY, KEY, differences, (0.051, -0.049) * 64).is_significant_gain()
    assert not Effect("", KEY, KEY, differences[:1], (0.002, 0.0) * 64).is_significant_gain()
