"""Arrays stored as their distinct rows, since observations often repeat."""

from dataclasses import dataclass

from numpy import ndarray

from curiobench.learning.dense.kernels import find_unique_rows, renumber_indices


@dataclass(slots=True)
class UniqueRows:
    """The array `rows[indices]`, where `rows` is a matrix without duplicates."""

    rows: ndarray
    indices: ndarray

    @staticmethod
    def from_array(array: ndarray) -> "UniqueRows":
        matrix = array.reshape(-1, array.shape[-1])
        first_indices, inverse = find_unique_rows(matrix)
        return UniqueRows(matrix.take(first_indices, 0), inverse.reshape(array.shape[:-1]))

    def take(self, indices: ndarray, axis: int) -> "UniqueRows":
        """Select along a leading `axis`, as `ndarray.take` does, without comparing rows again."""
        selected = self.indices.take(indices, axis)
        row_indices = renumber_indices(selected.reshape(-1), len(self.rows))
        return UniqueRows(self.rows.take(row_indices, 0), selected)

    def __len__(self) -> int:
        return len(self.indices)
