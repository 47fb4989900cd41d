"""The five embeddings with their out-of-sample steps, and the SVMs."""

import numpy as np
import pytest
from sklearn.svm import SVC

from canthus.models.embedding import distances, fit_embedding
from canthus.models.options import EmbeddingName
from canthus.models.scoring.whitening import fit_whitening, unit
from canthus.models.svm import fit_svm, tournament

pytestmark = pytest.mark.quick


def clusters(rng, centres, each):
    labels = np.repeat(np.arange(len(centres)), each)
    return centres[labels] + rng.normal(size=(len(labels), centres.shape[1])), labels


@pytest.mark.parametrize("name", EmbeddingName)
def test_new_points_are_placed_among_their_own_kind(name):
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 1.2, (6, 80))
    (known, labels), (new, truth) = clusters(rng, centres, 20), clusters(rng, centres, 10)
    embed = fit_embedding(name, known)
    assert embed(new).shape == (60, 15)
    assert (labels[distances(embed(new), embed(known)).argmin(axis=1)] == truth).mean() > 0.95


@pytest.mark.parametrize("name", [name for name in EmbeddingName if name != "pca"])
def test_the_out_of_sample_step_agrees_with_the_fit(name):
    rng = np.random.default_rng(1)
    along = np.sort(rng.uniform(0, 6, 150))
    curve = np.column_stack([np.cos(along), np.sin(along), along]) @ rng.normal(size=(3, 70))
    curve += rng.normal(0, 0.05, curve.shape)
    embed = fit_embedding(name, curve, dimensions=2)
    fitted = embed.arrays["places"] / embed.arrays["scale"]
    assert np.abs(embed(curve) - fitted).mean() < 0.1 * fitted.std()


@pytest.mark.parametrize(("spread", "positives"), [(1, 30), (0.3, 30), (0.3, 8), (0.3, 1)])
def test_an_svm_kept_as_arrays_scores_as_scikit_learn_does(spread, positives):
    rng = np.random.default_rng(2)
    points, labels = clusters(rng, spread * rng.normal(size=(2, 15)), 30)
    dropped = np.flatnonzero(labels == 1)[positives:]
    points, labels = np.delete(points, dropped, axis=0), np.delete(labels, dropped)
    svm = fit_svm(points[labels == 1], points[labels == 0])
    oracle = SVC(gamma=float(svm.gamma), class_weight="balanced").fit(points, labels)
    probes = rng.normal(size=(20, 15))
    assert svm(probes) == pytest.approx(oracle.decision_function(probes), abs=0.01)


@pytest.mark.parametrize("count", [1, 2, 5, 8, 13])
def test_the_pairwise_tree_finds_the_best_in_one_decision_less_than_it_has_classes(count):
    matches = []
    entrants = np.random.default_rng(count).permutation(count).tolist()
    assert tournament(entrants, lambda a, b: matches.append((a, b)) or a > b) == count - 1
    assert len(matches) == count - 1


def test_w_learned_on_some_people_tells_others_apart_through_shared_variation():
    rng = np.random.default_rng(3)
    light = rng.normal(size=(4, 100))

    def looks(people, each):
        who = np.repeat(np.arange(people), each)
        own = rng.normal(size=(people, 100))[who] + rng.normal(0, 0.4, (len(who), 100))
        return (20 + own + 2 * rng.normal(size=(len(who), 4)) @ light).astype("f4"), who

    def rank_1(vectors):
        return ((vectors[::2] @ vectors[1::2].T).argmax(axis=1) == np.arange(40)).mean()

    (raw, who), (unseen, _) = looks(60, 8), looks(40, 2)
    whiten = fit_whitening(raw, np.ones((len(raw), 1), "f4"), who, 30, 0.2)
    assert rank_1(unit(unseen - unseen.mean(axis=0))) < 0.5
    assert rank_1(unit(whiten(unseen, np.ones((80, 1), "f4")))) > 0.9
