"""Shapes on the unit sphere. An edge is the shorter arc of a great circle, and a ring encloses its smaller side."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frazil.errors import Error, State
from frazil.sql.library.geometry.shapes import Floats, shapely

EARTH_RADIUS = 6_371_008.771415  # in metres: the mean radius of WGS 84
# Shapes closer than this angle, a hundredth of a millimetre, meet.
TOLERANCE = 1e-5 / EARTH_RADIUS
_CAP_SLACK = 1e-9
_PAIRS_PER_STEP = 1 << 17


def vectors(degrees: Floats) -> Floats:
    """Of longitudes and latitudes."""
    longitude, latitude = np.radians(degrees).T
    return np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )


def dot(a: Floats, b: Floats) -> Floats:
    products: Floats = np.einsum("...i,...i", a, b)
    return products


def angle(a: Floats, b: Floats) -> Floats:
    return 2 * np.arctan2(np.sqrt(dot(a - b, a - b)), np.sqrt(dot(a + b, a + b)))


@dataclass(frozen=True, slots=True)
class Edges:
    starts: Floats
    ends: Floats
    normals: Floats

    @staticmethod
    def along(chains: list[Floats]) -> "Edges":
        starts, ends = (
            np.concatenate([np.empty((0, 3)), *(chain[part] for chain in chains)]) for part in np.s_[:-1, 1:]
        )
        if (dot(starts + ends, starts + ends) < TOLERANCE**2).any():
            raise Error(State.INVALID_PARAMETER_VALUE, "an edge of a geography joins two opposite points of the globe")
        proper = angle(starts, ends) > TOLERANCE
        starts, ends = starts[proper], ends[proper]
        normals = np.cross(starts + ends, ends - starts)  # keeps its digits for a short edge
        return Edges(starts, ends, normals / np.linalg.norm(normals, axis=1, keepdims=True))

    def __len__(self) -> int:
        return len(self.starts)

    def beside(self, points: Floats) -> NDArray[np.bool_]:
        """For each point and edge, whether the nearest point of the edge's circle is on the edge."""
        forward, backward = np.cross(self.normals, self.starts), np.cross(self.ends, self.normals)
        return (points @ forward.T > 0) & (points @ backward.T > 0)

    def crosses(self, other: "Edges") -> bool:
        for part in _steps(len(self), len(other)):
            a, b, normals = self.starts[part], self.ends[part], self.normals[part]
            # The arcs cross if each has its ends on both sides of the other, and not on opposite sides of the globe.
            sides = np.array(
                [a @ other.normals.T, -b @ other.normals.T, -normals @ other.starts.T, normals @ other.ends.T]
            )
            if ((sides > TOLERANCE / 8).all(axis=0) | (sides < -TOLERANCE / 8).all(axis=0)).any():
                return True
        return False


class Figure:
    """A shape that is not empty."""

    def __init__(self, shape: Any) -> None:
        self.chains: list[Floats] = []  # in degrees: each point, line and ring
        self.lines: list[Floats] = []
        self.polygons: list[list[Floats]] = []  # each a shell and its holes
        for part in _simple_parts(shape):
            rings = shapely().get_rings(part) if part.geom_type == "Polygon" else ()
            chains = [shapely().get_coordinates(chain) for chain in (rings if len(rings) else [part])]
            self.chains += chains
            if len(rings):
                self.polygons.append([vectors(ring) for ring in chains])
            else:
                self.lines.append(vectors(chains[0]))
        self.rings = [ring for polygon in self.polygons for ring in polygon]
        self.vertices = np.concatenate(self.lines + self.rings)
        if not np.isfinite(self.vertices).all():
            raise Error(State.INVALID_PARAMETER_VALUE, "a geography has a coordinate that is not a finite number")
        self.edges = Edges.along(self.lines + self.rings)

    def may_be_within(self, points: Floats, limits: Floats | float) -> NDArray[np.bool_]:
        """A quick test against a cap around the vertices, which holds all of the shape if it is under a hemisphere."""
        middle = self.vertices.sum(axis=0)
        middle /= max(np.linalg.norm(middle), TOLERANCE)
        radius = angle(self.vertices, middle).max() + _CAP_SLACK
        return angle(points, middle) <= (radius + limits if radius < np.pi / 2 else np.inf)

    def encloses(self, points: Floats) -> NDArray[np.bool_]:
        """Says nothing of a point on the outline."""
        inside = np.zeros(len(points), bool)
        for shell, *holes in self.polygons:
            inside |= within_ring(points, shell) & ~np.any([within_ring(points, hole) for hole in holes], axis=0)
        return inside

    def outline_distances(self, points: Floats) -> Floats:
        nearest = np.empty(len(points))
        for part in _steps(len(points), len(self.vertices)):
            some = points[part]
            across = np.arcsin(np.minimum(abs(some @ self.edges.normals.T), 1))
            to_edges = across.min(axis=1, initial=np.inf, where=self.edges.beside(some))
            nearest[part] = np.minimum(to_edges, angle(some[:, None], self.vertices).min(axis=1))
        return nearest

    def distances(self, points: Floats) -> Floats:
        return np.where(self.encloses(points), 0.0, self.outline_distances(points))

    def distance(self, other: "Figure") -> float:
        if self.edges.crosses(other.edges):
            return 0.0
        return float(min(self.distances(other.vertices).min(), other.distances(self.vertices).min()))

    def area(self) -> float:
        return sum(_ring_area(shell) - sum(map(_ring_area, holes)) for shell, *holes in self.polygons)


def length(chains: list[Floats]) -> float:
    return float(sum(angle(chain[:-1], chain[1:]).sum() for chain in chains))


def _simple_parts(shape: Any) -> Iterator[Any]:
    if hasattr(shape, "geoms"):
        for part in shape.geoms:
            yield from _simple_parts(part)
    elif not shape.is_empty:
        yield shape


def _steps(rows: int, columns: int) -> Iterator[slice]:
    size = max(_PAIRS_PER_STEP // max(columns, 1), 1)
    return (slice(*ends) for ends in pairwise(range(0, rows + size, size)))


def within_ring(points: Floats, ring: Floats) -> NDArray[np.bool_]:
    """The triangles from a point's antipode to the edges add up to over a hemisphere only if the point is inside."""
    inside = np.empty(len(points), bool)
    for part in _steps(len(points), len(ring)):
        spokes = ring - points[part, None]
        a, b = spokes[:, :-1], spokes[:, 1:]
        inside[part] = abs(np.arctan2(dot(points[part, None], np.cross(a, b)), dot(a, b)).sum(axis=1)) > np.pi
    return inside


def _ring_area(ring: Floats) -> float:
    """The sum of the triangles from the first vertex to the edges."""
    apex, a, b = ring[0], ring[:-1], ring[1:]
    excess = 2 * np.arctan2(dot(apex, np.cross(a - apex, b - apex)), dot(a + apex, b + apex)).sum()
    return float(min(abs(excess), abs(4 * np.pi - abs(excess))))
