"""Link-prediction losses. Labels stay on the device, and no tensor shape depends on the content of a batch."""

from gnnkg.losses.adversarial import SelfAdversarial
from gnnkg.losses.base import Objective
from gnnkg.losses.bce import BinaryCrossEntropy
from gnnkg.losses.softmax import Softmax
from gnnkg.losses.typed import TypedSoftmax

LOSSES: dict[str, type[Objective]] = {
    "softmax": Softmax,
    "typed": TypedSoftmax,
    "bce": BinaryCrossEntropy,
    "adversarial": SelfAdversarial,
}
