"""Fits a `Calibration` to comparisons whose truth is known."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from canthus.models.arrays import Floats, Ints, Mask
from canthus.models.scoring.decision import LOOK_PENALTY, TAIL_FREEDOM, Calibration, Measures
from canthus.models.scoring.evidence import APPEARANCE, NETWORK, SECOND_NETWORK
from canthus.models.scoring.population import THIN_SHARE

TRUST = {APPEARANCE: 0.25, SECOND_NETWORK: 0.6}
"""Beside SFace, these keep a share of the weight that the fit would give them. Most photos that can
be fitted on are from one sitting, which flatters appearance. The fit goes by strangers' spread, and
the second network has more look-alikes than its spread suggests."""
CAMERA_CAUTION = 0.07
"""Added to the fitted share. It is fitted on two studios, and a room's camera differs more."""
EXCESS_LEFT = 0.2
"""In deviations, of what strangers who share a thin component score above the others. The trials
hold people out of the population, so it finds fewer overlaps there than it will in use."""
TAIL_SHARES = np.geomspace(0.1, 0.003, 12)
"""A rarer quantile would be set by a single pair of people, out of the thousand that 50 make."""
FEWEST_IN_TAIL = 8
NARROWEST_TAIL = 1.1
"""Faces have look-alikes. A fit that gives a smaller scale has happened to meet none."""


@dataclass(frozen=True)
class Trials:
    """A row for each comparison of a visit so far with one template."""

    measures: Measures
    own: Mask
    looks: Ints
    pair: Ints
    """Shared by the rows of one visit and one template."""
    component: Ints
    """Of the population, if visitor and template belong to the same one. Otherwise -1."""


def _fit_linear(terms: Floats, values: Floats) -> Floats:
    """Ridge on centred traits, so that one which hardly varied gets no say."""
    middle = terms[:, 1:].mean(axis=0)
    traits = terms[:, 1:] - middle
    gram = traits.T @ traits / len(traits) + 1e-3 * np.eye(len(middle))
    slopes = np.linalg.solve(gram, traits.T @ values / len(traits))
    return np.concatenate([[values.mean() - middle @ slopes], slopes])


def fit_calibration(trials: Trials, kinds: tuple[str, ...]) -> Calibration:
    from scipy.optimize import nnls  # here, so that the classifier does not wait for it

    own, similarities = (
        trials.own,
        np.column_stack([trials.measures.similarities[kind] for kind in kinds]),
    )
    centres = similarities[~own].mean(axis=0)
    # The mix that sets a person furthest from strangers, with no kind counting against them.
    root = np.linalg.cholesky(np.atleast_2d(np.cov(similarities[~own].T))).T
    weights = nnls(root, np.linalg.solve(root.T, similarities[own].mean(axis=0) - centres))[0]
    weights = np.maximum(weights, 1e-6)
    if NETWORK in kinds:
        weights *= [TRUST.get(kind, 1.0) for kind in kinds]
    weights /= np.linalg.norm(root @ weights)

    traits = trials.measures.traits
    nothing = np.empty(0)
    draft = Calibration(
        kinds, weights, centres, np.quantile(traits, [0.005, 0.995], axis=0), *[nothing] * 7
    )
    terms = draft.terms(traits)
    raw = (similarities - centres) @ weights
    mean = _fit_linear(terms[~own], raw[~own])
    deviations = raw - terms @ mean
    log_spread = np.zeros(terms.shape[1])
    for _ in range(5):  # Fisher scoring
        squares = (deviations[~own] * np.exp(-terms[~own] @ log_spread)) ** 2
        log_spread += _fit_linear(terms[~own], (squares - 1) / 2)
    scores = deviations * np.exp(-terms @ log_spread)
    own_mean = _fit_linear(terms[own], scores[own])
    # People fall short of the expected score by less than they exceed it.
    shortfall = -np.quantile(scores[own] - terms[own] @ own_mean, 0.025) / 1.96
    expected, overlap = np.maximum(terms @ own_mean, 0), trials.measures.overlap
    overlap_share = _fit_overlap_share(trials, scores, expected)
    evened = scores - overlap_share * overlap * expected
    return replace(
        draft,
        stranger_mean=mean,
        stranger_log_spread=log_spread,
        own_mean=own_mean,
        own_spread=np.array(shortfall),
        tail=_fit_tail(peak_scores(trials, evened)[np.unique(trials.pair[~own])]),
        overlap_share=np.array(overlap_share),
        camera_share=np.array(0.0),
    )


def _fit_overlap_share(trials: Trials, scores: Floats, expected: Floats) -> float:
    """What brings strangers who share a thin component down to those who share a well-filled one.

    The pairs whose overlap is found pay for those whose overlap is missed.
    """
    numbers, rows = np.unique(trials.component[trials.own], return_counts=True)
    sizes = rows[numbers >= 0]
    thin = np.isin(trials.component, numbers[numbers >= 0][sizes < THIN_SHARE * sizes.sum()])
    filled, thin = ~trials.own & ~thin & (trials.component >= 0), ~trials.own & thin
    if not (thin.any() and filled.any()):
        return 0.0
    gains = expected * trials.measures.overlap
    excess, gain = (values[thin].mean() - values[filled].mean() for values in (scores, gains))
    return float(np.clip((excess - EXCESS_LEFT) / max(gain, 1e-9), 0, 1))


def camera_share(calibration: Calibration, trials: Trials) -> Floats:
    """From trials that all share a camera which is new to the fit."""
    scores = calibration.score(trials.measures)
    share = scores.totals[~trials.own].mean() / scores.own_mean[~trials.own].mean()
    return np.array(CAMERA_CAUTION + max(float(share), 0.0))


def peak_scores(trials: Trials, scores: Floats) -> Floats:
    """For each pair, the highest that its score climbed, less the penalty for looking again."""
    peaks = np.full(trials.pair.max() + 1, -np.inf)
    np.maximum.at(peaks, trials.pair, scores - LOOK_PENALTY * np.log(trials.looks))
    return peaks


def _fit_tail(peaks: Floats) -> Floats:
    """A line through the upper quantiles against Student's t, never narrower than the bulk."""
    shares = TAIL_SHARES[TAIL_SHARES * len(peaks) >= min(FEWEST_IN_TAIL, len(peaks) / 20)]
    expected, found = -stdtrit(TAIL_FREEDOM, shares), np.quantile(peaks, 1 - shares)
    scale = max(np.polyfit(expected, found, 1)[0], NARROWEST_TAIL, 0.95 * peaks.std())
    return np.array([(found - scale * expected).mean(), scale])
