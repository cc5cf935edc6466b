"""Parameters with one row per vocabulary entry."""

from typing import Any, Literal

from torch import Tensor, nn

# `types` are the edge types: relations, then their inverses. Rows beyond the vocabulary have no name.
VocabularyName = Literal["entities", "relations", "types"]


class Table(nn.Parameter):
    """An embedding matrix: a parameter with one row per entity, relation or edge type.

    Its learning rate is `lr`, as for an `nn.Embedding`; other parameters use `dense_lr`. A warm start transfers its
    rows by name.

    Args:
        names: The vocabulary that indexes the rows, or None for any other index, such as roles.
        dense: Use `dense_lr`, which suits one weight matrix per relation.
    """

    row_names: VocabularyName | None
    dense: bool

    def __new__(
        cls, data: Tensor, names: VocabularyName | None, dense: bool = False, requires_grad: bool = True
    ) -> Table:
        table = super().__new__(cls, data.detach(), requires_grad)  # type: ignore[call-arg]
        table.row_names = names
        table.dense = dense
        return table

    def __reduce_ex__(self, protocol: Any) -> tuple[type, tuple]:
        return Table, (self.data, self.row_names, self.dense, self.requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Table:
        return Table(self.data.clone(), self.row_names, self.dense, self.requires_grad)


def get_table_weights(model: nn.Module) -> set[Tensor]:
    """Return the embedding matrices, whose learning rate is `lr`."""
    embeddings = {module.weight for module in model.modules() if isinstance(module, nn.Embedding | nn.EmbeddingBag)}
    return embeddings | {weight for weight in model.parameters() if isinstance(weight, Table) and not weight.dense}
