"""The paper's eight claims, and two on path GNNs, each decided by a stated rule."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gnnkg.config.ablations import REWIRED_END
from gnnkg.config.recipes import TRIPLES_PER_ENTITY
from gnnkg.study.job import PATH_GNN_MODEL, ExperimentKey
from gnnkg.study.statistics import ALPHA, Cells, Effect, compute_time_ratio, find_unconverged, get_first_row

SUPPORTED = "supported"
CONTRADICTED = "contradicted"
INCONCLUSIVE = "inconclusive"
NOT_RUN = "not run"
RULES = (
    "Differences are in test MRR, paired by seed, with Student's t intervals. A difference is equivalent when its "
    "90% interval lies within ±{margin} (two one-sided tests at 5%). A claim is supported only when every comparison "
    "under it agrees. It is contradicted when one comparison is shown to lie beyond the margin, at 5% with "
    "Bonferroni's correction. Otherwise it is inconclusive. A comparison with one seed has no interval, and is left "
    "out. One with a model that was still improving neither agrees nor disagrees."
)


class Verdict(NamedTuple):
    claim: str
    rule: str
    verdict: str
    evidence: str


class HypothesisTest(NamedTuple):
    """Whether an effect supports a claim, and whether it contradicts the claim at a significance level."""

    supports: Callable[[Effect], bool]
    contradicts: Callable[[Effect, float], bool]


def _make_equivalence_test(margin: float) -> HypothesisTest:
    def is_beyond_margin(effect: Effect, level: float) -> bool:
        low, high = effect.compute_t_interval(level / 2)
        return low > margin or high < -margin

    return HypothesisTest(lambda effect: effect.is_equivalent(margin), is_beyond_margin)


def _make_no_gain_test(margin: float) -> HypothesisTest:
    return HypothesisTest(
        lambda effect: effect.compute_t_interval(ALPHA)[1] < margin,
        lambda effect, level: effect.compute_t_interval(level)[0] > margin,
    )


def _make_loss_test(margin: float) -> HypothesisTest:
    return HypothesisTest(
        lambda effect: effect.compute_t_interval()[1] < 0 and effect.mean < -margin,
        lambda effect, level: effect.compute_t_interval(level)[0] > -margin,
    )


def _make_cheaper_control_test(max_time_ratio: float, cells: Cells, margin: float) -> HypothesisTest:
    """Test that the treatment has no gain over a control that takes less than `max_time_ratio` of its time."""
    no_gain_test = _make_no_gain_test(margin)
    return HypothesisTest(
        lambda effect: no_gain_test.supports(effect) and compute_time_ratio(cells, effect) < max_time_ratio,
        no_gain_test.contradicts,
    )


def evaluate_path_gnn_claims(cells: Cells, effects: list[Effect], margin: float) -> list[Verdict]:
    """Evaluate claims 9 and 10 on the effects of one dataset."""
    unconverged = find_unconverged(cells, margin)
    rewiring_effects = [
        effect
        for effect in effects
        if effect.comparison == "ablation"
        and effect.treatment.model == PATH_GNN_MODEL
        and effect.treatment.ablation in REWIRED_END
    ]
    counting_effects = [effect for effect in effects if effect.comparison == "counting"]
    return [
        _evaluate_claim(
            "9. A path GNN loses its accuracy on a random graph",
            "Under RAT, NBFNet has a significant loss beyond the margin.",
            unconverged,
            (rewiring_effects, _make_loss_test(margin)),
        ),
        _evaluate_claim(
            "10. Counting paths matches a path GNN at a fraction of the cost",
            "NBFNet does not gain as much as the margin over paths, which trains in under half of its time.",
            unconverged,
            (counting_effects, _make_cheaper_control_test(0.5, cells, margin)),
        ),
    ]


def evaluate_gcn_claims(cells: Cells, effects: list[Effect], triples_per_entity: float, margin: float) -> list[Verdict]:
    """Evaluate the paper's claims, 1 to 8, on the effects of one dataset."""
    gcn_effects = [effect for effect in effects if get_first_row(cells, effect.treatment)["num_layers"]]
    unconverged = find_unconverged(cells, margin)
    equivalence_test = _make_equivalence_test(margin)
    loss_test = _make_loss_test(margin)
    is_sparse = triples_per_entity < TRIPLES_PER_ENTITY["sparse"]
    equivalence_rule = "Every difference is equivalent."

    def select_effects(comparison: str, *ablations: str) -> list[Effect]:
        selected = [effect for effect in gcn_effects if effect.comparison == comparison]
        return [effect for effect in selected if not ablations or effect.treatment.ablation in ablations]

    def select_smallest_pools(*ablations: str) -> list[Effect]:
        selected = select_effects("pool", *ablations)
        return [
            effect
            for effect in selected
            if all(
                effect.treatment.pool <= other.treatment.pool for other in selected if other.control == effect.control
            )
        ]

    def evaluate_claim(claim: str, rule: str, *conditions: tuple[Sequence[Effect], HypothesisTest]) -> Verdict:
        return _evaluate_claim(claim, rule, unconverged, *conditions)

    return [
        _evaluate_majority_claim(select_effects("encoder"), unconverged, margin),
        evaluate_claim(
            "2. One layer is enough",
            "No deeper model gains as much as the margin.",
            (select_effects("depth"), _make_no_gain_test(margin)),
        ),
        evaluate_claim(
            "3. RAT changes little",
            f"{equivalence_rule} Both kinds of RAT count.",
            (select_effects("ablation", "rat", "rat-receivers"), equivalence_test),
        ),
        evaluate_claim(
            "4. WNI changes little", equivalence_rule, (select_effects("ablation", "wni"), equivalence_test)
        ),
        evaluate_claim(
            "5. WSI changes little on a dense graph and hurts on a sparse one",
            f"Below {TRIPLES_PER_ENTITY['sparse']} triples per entity, "
            "every difference is a significant loss beyond the margin; otherwise, equivalent.",
            (select_effects("ablation", "wsi"), loss_test if is_sparse else equivalence_test),
        ),
        evaluate_claim(
            "6. A smaller pool hurts under WSI and not with self-loops",
            "The smallest pool, against none, "
            "is a significant loss beyond the margin under WSI, and equivalent without.",
            (select_smallest_pools("rat,wsi", "rat-receivers,wsi"), loss_test),
            (select_smallest_pools("rat", "rat-receivers"), equivalence_test),
        ),
        evaluate_claim(
            "7. Dropping LTR changes little", equivalence_rule, (select_effects("ablation", "ltr"), equivalence_test)
        ),
        evaluate_claim(
            "8. LTE matches the GCNs at lower cost",
            "No GCN gains as much as the margin over LTE with its decoder, and each takes longer to train.",
            (select_effects("lte"), _make_cheaper_control_test(1, cells, margin)),
        ),
    ]


def _evaluate_claim(
    claim: str, rule: str, unconverged: set[ExperimentKey], *conditions: tuple[Sequence[Effect], HypothesisTest]
) -> Verdict:
    """Evaluate a claim that holds if, in each condition, every effect passes the test."""
    comparisons = [(effect, test) for effects, test in conditions for effect in effects]
    if not comparisons:
        return Verdict(claim, rule, NOT_RUN, "")
    replicated = [(effect, test) for effect, test in comparisons if effect.is_replicated]
    converged = [(effect, test) for effect, test in replicated if _is_converged(effect, unconverged)]
    supporting_count = sum(test.supports(effect) for effect, test in converged)
    contradicting = [effect for effect, test in converged if test.contradicts(effect, ALPHA / len(replicated))]
    has_every_condition = all(any(effect.is_replicated for effect in effects) for effects, _ in conditions)

    verdict = SUPPORTED if has_every_condition and supporting_count == len(replicated) else INCONCLUSIVE
    evidence = [f"{supporting_count} of {len(replicated)} comparisons agree"] if replicated else []
    if contradicting:
        verdict = CONTRADICTED
        others = f" and {len(contradicting) - 1} more" if len(contradicting) > 1 else ""
        evidence.append(f"against: {contradicting[0].treatment.label} ({contradicting[0].mean:+.3f}){others}")
    evidence += _describe_exclusions(len(comparisons), len(replicated), len(converged))
    return Verdict(claim, rule, verdict, "; ".join(evidence))


def _evaluate_majority_claim(effects: Sequence[Effect], unconverged: set[ExperimentKey], margin: float) -> Verdict:
    claim = "1. Most GCN encoders improve their decoder"
    rule = (
        "By majority: supported if over half of the pairs are significantly higher than the plain decoder, by both "
        "intervals; contradicted if at least half are not, and are shown to gain less than the margin."
    )
    if not effects:
        return Verdict(claim, rule, NOT_RUN, "")
    replicated = [effect for effect in effects if effect.is_replicated]
    converged = [effect for effect in replicated if _is_converged(effect, unconverged)]
    gain_count = sum(effect.is_significant_gain() for effect in converged)
    no_gain_test = _make_no_gain_test(margin)
    no_gain_count = sum(not effect.is_significant_gain() and no_gain_test.supports(effect) for effect in converged)
    verdict = INCONCLUSIVE
    if 2 * gain_count > len(replicated):
        verdict = SUPPORTED
    elif replicated and 2 * no_gain_count >= len(replicated):
        verdict = CONTRADICTED
    evidence = [f"{gain_count} of {len(replicated)} pairs improve; {no_gain_count} do not"] if replicated else []
    evidence += _describe_exclusions(len(effects), len(replicated), len(converged))
    return Verdict(claim, rule, verdict, "; ".join(evidence))


def _is_converged(effect: Effect, unconverged: set[ExperimentKey]) -> bool:
    return not {effect.treatment, effect.control} & unconverged


def _describe_exclusions(total_count: int, replicated_count: int, converged_count: int) -> list[str]:
    counts = {
        "with a model still improving": replicated_count - converged_count,
        "left out for having one seed": total_count - replicated_count,
    }
    return [f"{count} {reason}" for reason, count in counts.items() if count]
