"""Inverts the observed information of a marginal-likelihood fit without ever forming it."""

import numpy as np

from ultracat.data.arrays import Floats

# Items taken at once, so that `lost` is never copied whole.
_BLOCK = 256


def covariances(complete: Floats, lost: Floats, common_slope: bool, ability_variance: float) -> Floats:
    """Each item's block of the inverse of blockdiag(complete) - lost.T @ lost.

    `complete` is [item, parameter, parameter] and `lost` is [row, item, parameter]. Items share the
    uncertainty of the scale, which inverting block by block would miss. `lost` is overwritten.
    """
    if not common_slope:
        return _blocks(*_inverse(complete, lost, ability_variance))
    own, shared = _inverse(complete[:, 1:, 1:], lost[:, :, 1:].copy(), ability_variance)
    # The one slope joins the intercepts through its Schur complement.
    lost_on_slope = lost[:, :, 0].sum(1)
    cross = complete[:, 0, 1] - lost_on_slope @ lost[:, :, 1]
    response = own[:, 0, 0] * cross + shared[:, 0] @ (cross @ shared[:, 0])
    precision = complete[:, 0, 0].sum() - lost_on_slope @ lost_on_slope - cross @ response
    direction = np.stack([np.ones(len(cross)), -response], 1)
    result: Floats = direction[:, :, None] * direction[:, None, :] / max(float(precision), 1e-6)
    result[:, 1:, 1:] += _blocks(own, shared)
    return result


def _blocks(own: Floats, shared: Floats) -> Floats:
    return own + shared @ shared.mT


def _inverse(complete: Floats, lost: Floats, ability_variance: float) -> tuple[Floats, Floats]:
    """The inverse as blockdiag(own) + shared @ shared.T, by Woodbury's identity."""
    own = np.linalg.inv(complete)
    root = np.linalg.cholesky(own)
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(own), _BLOCK)]
    for items in blocks:
        lost[:, items] = (lost[:, items].transpose(1, 0, 2) @ root[items]).transpose(1, 0, 2)
    scaled = lost.reshape(len(lost), -1)
    wide = scaled.shape[0] < scaled.shape[1]
    shares, vectors = np.linalg.eigh(scaled @ scaled.T if wide else scaled.T @ scaled)
    # The scale keeps about a posterior variance's share of its information. Much less is rounding.
    shares = np.clip(shares, 0, 1 - min(ability_variance / 4, 1e-3))
    directions = scaled.T @ vectors if wide else vectors * np.sqrt(shares)
    directions /= np.sqrt(1 - shares)
    shared = directions.reshape(*complete.shape[:2], -1)
    for items in blocks:
        shared[items] = root[items] @ shared[items]
    return own, shared
