"""The five embeddings of error vectors (section 4 of the first paper), each with an
out-of-sample step. A fitted embedding is plain arrays, so applying one needs NumPy alone."""

from dataclasses import dataclass

import numpy as np

from canthus.models.arrays import Arrays, Floats, Ints
from canthus.models.options import EmbeddingName

DIMENSIONS = 15
NEIGHBOURS = 12
PRINCIPAL_DIMENSIONS = 60
"""The non-linear embeddings measure their distances in this many principal components."""


@dataclass(frozen=True)
class Embedding:
    name: EmbeddingName
    arrays: Arrays

    def __call__(self, vectors: Floats) -> Floats:
        """(n, size) vectors as (n, dimensions) points, on the scale of a unit variance."""
        a = self.arrays
        points = (vectors - a["mean"]) @ a["components"].T
        if self.name != EmbeddingName.PCA:
            points = _PLACE[self.name](a, points)
        return np.asarray(points / a["scale"], np.float32)


def fit_embedding(name: EmbeddingName, vectors: Floats, dimensions: int = DIMENSIONS) -> Embedding:
    from sklearn.decomposition import PCA

    kept = dimensions if name == EmbeddingName.PCA else PRINCIPAL_DIMENSIONS
    pca = PCA(min(kept, *vectors.shape), random_state=0)
    points = pca.fit_transform(vectors).astype(np.float64)
    arrays = {"mean": pca.mean_, "components": pca.components_}
    if name != EmbeddingName.PCA:
        arrays |= {"anchors": points, **_FIT[name](points, min(dimensions, len(points) - 2))}
        points = arrays["places"]
    # PCA's axes are evened out halfway: its first few hold the drift that light puts on every ray.
    spread = np.sqrt(points.std(axis=0) * points.std(axis=0).mean()) + 1e-9
    return Embedding(name, arrays | {"scale": spread})


def distances(a: Floats, b: Floats) -> Floats:
    squares = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def _nearest(anchors: Floats, points: Floats) -> tuple[Ints, Floats]:
    gaps = distances(points, anchors)
    nearest = np.argsort(gaps, axis=1)[:, :NEIGHBOURS]
    return nearest, np.take_along_axis(gaps, nearest, axis=1)


def _fit_mds(points: Floats, dimensions: int) -> Arrays:
    from sklearn.manifold import smacof

    start = points[:, :dimensions]
    places, _ = smacof(distances(points, points), init=start, n_init=1, max_iter=50, eps=1e-4)
    return {"places": places}


def _place_mds(a: Arrays, points: Floats) -> Floats:
    """Minimise each new point's stress, by Guttman's update with the anchors held still."""
    wanted, fixed = distances(points, a["anchors"]), a["places"]
    places = fixed[wanted.argmin(axis=1)] + 1e-3 * fixed.std()
    for _ in range(30):
        ratios = wanted / np.maximum(distances(places, fixed), 1e-9) / len(fixed)
        places = fixed.mean(axis=0) + places * ratios.sum(axis=1, keepdims=True) - ratios @ fixed
    return np.asarray(places)


def _fit_isomap(points: Floats, dimensions: int) -> Arrays:
    from scipy.linalg import eigh
    from scipy.sparse.csgraph import shortest_path

    squares = shortest_path(_neighbour_graph(points), directed=False) ** 2
    means = squares.mean(axis=0)
    centred = -(squares - means - means[:, None] + means.mean()) / 2
    values, axes = eigh(centred, subset_by_index=(len(points) - dimensions, len(points) - 1))
    places = axes * np.sqrt(np.maximum(values, 1e-9))
    return {"places": places, "paths": np.sqrt(squares), "mean_squares": means}


def _place_isomap(a: Arrays, points: Floats) -> Floats:
    """Reach the graph through the nearest anchors, then triangulate as in classical scaling."""
    nearest, gaps = _nearest(a["anchors"], points)
    paths = np.array(
        [(a["paths"][at] + gap[:, None]).min(axis=0) for at, gap in zip(nearest, gaps, strict=True)]
    )
    return np.asarray(
        (a["mean_squares"] - paths**2) @ (a["places"] / (a["places"] ** 2).sum(0)) / 2
    )


def _fit_lle(points: Floats, dimensions: int) -> Arrays:
    from sklearn.manifold import locally_linear_embedding

    places, _ = locally_linear_embedding(
        points,
        n_neighbors=min(NEIGHBOURS, len(points) - 1),
        n_components=dimensions,
        eigen_solver="dense",
    )
    return {"places": places}


def _place_lle(a: Arrays, points: Floats) -> Floats:
    """The weights that rebuild a point from its neighbours also rebuild its place."""
    nearest, _ = _nearest(a["anchors"], points)
    offsets = a["anchors"][nearest] - points[:, None]
    gram = offsets @ offsets.mT
    gram += (1e-3 * np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-9) * np.eye(gram.shape[1])
    weights = np.linalg.solve(gram, np.ones(gram.shape[1]))
    return _blend(a["places"], nearest, weights)


def _fit_laplacian(points: Floats, dimensions: int) -> Arrays:
    from scipy.linalg import eigh

    graph = _neighbour_graph(points)
    width = np.median(graph[graph > 0])
    affinity = np.exp(-np.minimum((graph / width) ** 2, 10)) * (graph > 0)
    degrees = np.diag(affinity.sum(axis=1))
    values, places = eigh(degrees - affinity, degrees, subset_by_index=(1, dimensions))
    return {"places": places, "width": np.array(width), "damping": 1 - values}


def _place_laplacian(a: Arrays, points: Floats) -> Floats:
    """Nystrom's extension: a weighted mean of the neighbours, over each axis's eigenvalue."""
    nearest, gaps = _nearest(a["anchors"], points)
    weights = np.exp(-(gaps**2 - gaps[:, :1] ** 2) / a["width"] ** 2)
    return np.asarray(_blend(a["places"], nearest, weights) / np.maximum(a["damping"], 0.1))


def _blend(places: Floats, nearest: Ints, weights: Floats) -> Floats:
    return np.asarray(
        np.einsum("nk,nkd->nd", weights, places[nearest]) / weights.sum(1, keepdims=True)
    )


def _neighbour_graph(points: Floats) -> Floats:
    """Symmetric lengths, 0 for no edge. A spanning tree is added, since each person's vectors
    would otherwise form an island."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    gaps = distances(points, points) + 1e-6
    np.fill_diagonal(gaps, 0)
    reach = np.sort(gaps, axis=1)[:, min(NEIGHBOURS, len(points) - 1), None]
    graph = np.maximum(gaps * (gaps <= reach), minimum_spanning_tree(gaps).toarray())
    return np.asarray(np.maximum(graph, graph.T))


_FIT = {
    EmbeddingName.MDS: _fit_mds,
    EmbeddingName.ISOMAP: _fit_isomap,
    EmbeddingName.LLE: _fit_lle,
    EmbeddingName.LAPLACIAN: _fit_laplacian,
}
_PLACE = {
    EmbeddingName.MDS: _place_mds,
    EmbeddingName.ISOMAP: _place_isomap,
    EmbeddingName.LLE: _place_lle,
    EmbeddingName.LAPLACIAN: _place_laplacian,
}
