"""Temperature scaling, which converts a model's scores, such as distances, to logits."""

import numpy as np
import torch

from gnnkg.data.dataset import HEAD, TAIL, Dataset
from gnnkg.data.known_answers import KnownAnswers
from gnnkg.evaluation.ranking import get_eval_batch_size
from gnnkg.evaluation.scoring import ScoreFunction

# None is below 1, so that a few outliers cannot flatten the distribution of the top answers.
INVERSE_TEMPERATURES = [2 ** (step / 2) for step in range(13)]
MIN_TRIPLES = 10


@torch.no_grad()
def fit_inverse_temperature(data: Dataset, score: ScoreFunction, device: torch.device) -> float:
    """Fit the inverse temperature by maximum likelihood on one batch of validation triples."""
    if len(data.valid) < MIN_TRIPLES:
        return 1.0
    sample = data.valid[:: len(data.valid) // get_eval_batch_size(data.num_entities, device) + 1]
    known_answers = KnownAnswers(np.vstack([data.get_observed_triples(), sample]))
    triples = torch.as_tensor(sample, dtype=torch.long, device=device)
    log_likelihoods = torch.zeros(len(INVERSE_TEMPERATURES))
    for position in HEAD, TAIL:
        scores = score(triples, position)
        answer = triples[:, position, None]
        filtered = tuple(
            torch.as_tensor(ids, dtype=torch.long, device=device) for ids in known_answers.find(sample, position)
        )
        margins = (scores - scores.gather(1, answer)).index_put(filtered, scores.new_tensor(-torch.inf))
        margins.scatter_(1, answer, 0)
        losses = [(scale * margins).logsumexp(1).sum() for scale in INVERSE_TEMPERATURES]
        log_likelihoods -= torch.stack(losses).cpu()
    return INVERSE_TEMPERATURES[int(log_likelihoods.argmax())]
