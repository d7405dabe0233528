"""`orthogonal` is Haar, and `sparse` picks rows evenly and independently across columns."""

import numpy as np
from scipy import stats

import fillox as fx
from tools.verify.report import judge


def haar_p_values(matrices):
    count, *shape = matrices.shape
    n, side = max(shape), min(shape)
    # An entry of a Haar matrix is a coordinate of a uniform point on the sphere.
    coordinate = stats.beta((n - 1) / 2, (n - 1) / 2, loc=-1, scale=2)
    for i, j in {(i, j) for i in (0, shape[0] // 2, -1) for j in (0, shape[1] // 2, -1)}:
        yield f"entry {i}, {j}", stats.kstest(matrices[:, i, j], coordinate.cdf).pvalue
    # So is u'Qv for any fixed unit vectors, which involves every entry.
    generator = np.random.default_rng(0)
    u, v = (x / np.linalg.norm(x) for x in map(generator.standard_normal, shape))
    yield "projection", stats.kstest(u @ matrices @ v, coordinate.cdf).pvalue
    ours = matrices[:, :side, :side]
    theirs = stats.ortho_group.rvs(n, count, random_state=generator)[:, :side, :side]
    yield "determinant", stats.binomtest((np.linalg.det(ours) > 0).sum(), count).pvalue
    for power in 1, 2, 3:
        # Rounding merges the atoms that traces have in small dimensions.
        traces = (np.einsum("kii", np.linalg.matrix_power(q, power)) for q in (ours, theirs))
        yield f"trace of power {power}", stats.ks_2samp(*(t.round(3) for t in traces)).pvalue


def orthogonal():
    unsigned = np.linalg.qr(fx.sample((2000, 4, 4), fx.Normal(), seed=0, dtype="float64")).Q
    passed = judge("QR with no sign correction", haar_p_values(unsigned), should_fail=True)
    for shape, count in ((2, 2), 10**4), ((5, 5), 10**4), ((7, 3), 10**4), ((3, 7), 10**4):
        passed &= _haar(shape, count)
    return passed & _haar((70, 70), 2000)


def _haar(shape, count):
    matrices = [fx.sample(shape, fx.orthogonal(), seed=seed) for seed in range(count)]
    return judge(f"orthogonal {shape}, {count} seeds", haar_p_values(np.array(matrices, float)))


def subset_p_values(zeros):
    """For columns of 6 with 3 zeros: each of the 20 subsets, and each pair of subsets."""
    masks = [mask for mask in range(64) if mask.bit_count() == 3]
    subsets = np.searchsorted(masks, 2 ** np.arange(6) @ zeros)
    yield "count", float((zeros.sum(axis=0) == 3).all())
    yield "subsets", stats.chisquare(np.bincount(subsets, minlength=20)).pvalue
    for lag in 1, 2, 4:
        left, right = subsets.reshape(-1, 2, lag).transpose(1, 0, 2).reshape(2, -1)
        pairs = np.bincount(20 * left + right, minlength=400)
        yield f"columns {lag} apart", stats.chisquare(pairs).pvalue


def row_p_values(zeros, count):
    rows, columns = zeros.shape
    yield "count", float((zeros.sum(axis=0) == count).all())
    p = count / rows
    spread = ((zeros.sum(axis=1) - columns * p) ** 2).sum() / (columns * p * (1 - p))
    yield "rows", stats.chi2.sf(spread * (rows - 1) / rows, rows - 1)
    shared = (zeros[:, ::2] & zeros[:, 1::2]).sum(axis=0)
    law = stats.hypergeom(rows, count, count)
    score = (shared.mean() - law.mean()) / law.std() * np.sqrt(len(shared))
    yield "rows shared by neighbours", 2 * stats.norm.sf(abs(score))


def sparse():
    short = fx.sample((6, 2 * 10**6), fx.sparse(0.5), seed=0) == 0
    tall = fx.sample((1000, 40_000), fx.sparse(0.1), seed=0) == 0
    return (
        judge("sorted columns", subset_p_values(np.sort(short, axis=0)), should_fail=True)
        & judge(f"sparse(0.5) {short.shape}", subset_p_values(short))
        & judge(f"sparse(0.1) {tall.shape}", row_p_values(tall, 100))
    )


def main():
    return orthogonal() & sparse()
