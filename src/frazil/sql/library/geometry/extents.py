"""Boxes that hold everything near a shape, for pruning."""

import numpy as np
import pyarrow as pa

from frazil.sql.library.geometry.shapes import Floats, parsed
from frazil.sql.library.geometry.sphere import EARTH_RADIUS, Edges, Figure, vectors, within_ring

Box = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax

_POLES = np.array([[0.0, 0.0, -1.0], [0.0, 0.0, 1.0]])
_MOST_BOXES = 64
_SLACK = 1e-6  # in degrees, for rounding here and in the writer


def planar_boxes(wkb: bytes, distance: float) -> list[Box] | None:
    """None if the shape has no box."""
    [shape] = parsed(pa.array([wkb]))
    xmin, ymin, xmax, ymax = shape.bounds
    margin = distance and distance + 1e-12 * (distance + max(map(abs, shape.bounds)))
    box = (xmin - margin, ymin - margin, xmax + margin, ymax + margin)
    return [box] if np.isfinite(box).all() else None


def spherical_boxes(wkb: bytes, metres: float) -> list[Box] | None:
    """None of them crosses the antimeridian."""
    [shape] = parsed(pa.array([wkb]))
    if shape.is_empty:
        return None
    figure, margin = Figure(shape), np.degrees(metres / EARTH_RADIUS) + _SLACK
    if len(figure.chains) > _MOST_BOXES:
        return None
    spans = [_latitudes(chain) for chain in figure.chains]
    # A polygon reaches further than its rings only if one of them surrounds a pole.
    south_pole, north_pole = (any(within_ring(pole[None], ring)[0] for ring in figure.rings) for pole in _POLES)
    if south_pole or north_pole:
        south, north = min(span[0] for span in spans), max(span[1] for span in spans)
        return [(-180, -90 if south_pole else south - margin, 180, 90 if north_pole else north + margin)]
    return [box for chain, span in zip(figure.chains, spans, strict=True) for box in _boxes(chain, *span, margin)]


def _latitudes(chain: Floats) -> tuple[float, float]:
    """An edge bulges towards the nearer pole."""
    edges = Edges.along([vectors(chain)])
    peaks = np.degrees(np.arctan2(np.hypot(*edges.normals[:, :2].T), abs(edges.normals[:, 2])))
    dips, rises = edges.beside(_POLES)
    return -peaks[dips].max(initial=-chain[:, 1].min()), peaks[rises].max(initial=chain[:, 1].max())


def _boxes(chain: Floats, south: float, north: float, margin: float) -> list[Box]:
    highest, longitudes = max(-south, north), np.unwrap(chain[:, 0], period=360)
    south, north = south - margin, north + margin
    if highest + margin >= 90:
        return [(-180, south, 180, north)]
    widening = np.degrees(np.arcsin(np.sin(np.radians(margin)) / np.cos(np.radians(highest))))
    west, east = longitudes.min() - widening, longitudes.max() + widening
    west, east = west - (turns := (west + 180) // 360) * 360, east - turns * 360
    return [(west, south, min(east, 180), north)] + [(-180, south, east - 360, north)] * int(east >= 180)
