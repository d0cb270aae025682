"""Action reconciliation: folds commits into the state of a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from frazil.formats.delta.actions import Action, Add, Metadata, Protocol, vector_id
from frazil.formats.delta.batch import COLUMNS, Batch
from frazil.formats.delta.paths import resolve
from frazil.formats.pruning import Flags


class Layer(NamedTuple):
    """A batch, and which of its files are still in the table."""

    batch: Batch
    live: Flags

    @staticmethod
    def whole(batch: Batch) -> "Layer":
        return Layer(batch, np.ones(len(batch), np.bool_))

    def keep(self, values: pa.Array) -> pa.Array:
        return values if self.live.all() else values.filter(self.live)


@dataclass(frozen=True, slots=True)
class TableState:
    protocol: Protocol | None = None
    metadata: Metadata | None = None
    layers: Sequence[Layer] = ()

    def column(self, name: str) -> pa.Array:
        """One field of the add action of every live file."""
        return concatenate([layer.keep(layer.batch.adds[name]) for layer in self.layers], COLUMNS.field(name).type)


def concatenate(arrays: Sequence[pa.Array], type_: pa.DataType) -> pa.Array:
    return arrays[0] if len(arrays) == 1 else pa.chunked_array(arrays, type_).combine_chunks()


def replay(state: TableState, table: str, actions: Iterable[Action]) -> TableState:
    """A remove cancels the add with the same path and deletion vector. An add replaces any earlier one of its path."""
    protocol, metadata = state.protocol, state.metadata
    added: dict[str, Add] = {}
    replaced: set[str] = set()
    removed: dict[str, set[str]] = {}
    for action in actions:
        if add := action.add:
            location = resolve(table, add.path)
            added[location] = add
            replaced.add(location)
        if remove := action.remove:
            location, vector = resolve(table, remove.path), vector_id(remove.deletion_vector)
            if location not in replaced:
                removed.setdefault(location, set()).add(vector)
            elif location in added and vector_id(added[location].deletion_vector) == vector:
                del added[location]
        protocol, metadata = action.protocol or protocol, action.meta_data or metadata
    touched = pa.array(list(replaced | removed.keys()) if state.layers else [], pa.string())
    layers = [_without(layer, touched, replaced, removed) for layer in state.layers]
    layers.append(Layer.whole(Batch.from_actions(added)))
    return TableState(protocol, metadata, _merge([layer for layer in layers if layer.live.any()]))


def _without(layer: Layer, touched: pa.Array, replaced: set[str], removed: dict[str, set[str]]) -> Layer:
    paths = layer.batch.adds["path"]
    indices = pc.indices_nonzero(pc.is_in(paths, touched))
    named = zip(indices.to_pylist(), paths.take(indices).to_pylist(), layer.batch.vector_ids(indices), strict=True)
    live = layer.live.copy()
    live[[index for index, path, vector in named if path in replaced or vector in removed[path]]] = False
    return Layer(layer.batch, live)


def _merge(layers: list[Layer]) -> list[Layer]:
    """Join the newest layers while they are of like size: that keeps them few, and leaves the large ones decoded."""
    while len(layers) > 1:
        older, newer = layers[-2:]
        if not (older.batch.can_merge and newer.batch.can_merge) or older.live.sum() > 2 * newer.live.sum():
            break
        adds = pa.concat_batches([layer.batch.adds.filter(layer.live) for layer in (older, newer)])
        layers[-2:] = [Layer.whole(Batch(adds))]
    return layers
