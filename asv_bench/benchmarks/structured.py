"""The structured rules, beside their counterparts in torch.nn.init."""

import numpy as np

import fillox as fx


class _Fill:
    """Fills memory that is already mapped, with kernels that are already compiled."""

    def prepare(self, rule, shape):
        self.rule, self.out = rule, fx.sample(shape, rule, seed=0)

    def time_fill(self, *_):
        fx.fill(self.out, self.rule, seed=0)


class Orthogonal(_Fill):
    params = ([(64, 64), (512, 512), (2048, 2048), (1 << 20, 4), (4, 1 << 20)],)
    param_names = ("shape",)

    def setup(self, shape):
        self.prepare(fx.orthogonal(), shape)

    def peakmem_fill(self, shape):
        self.time_fill()

    def track_departure_from_identity(self, shape):
        q = self.out.astype(np.float64)
        gram = q.T @ q if shape[0] >= shape[1] else q @ q.T
        return float(np.abs(gram - np.eye(len(gram))).max())

    track_departure_from_identity.unit = "largest entry of Q'Q - I"


MATRIX, KERNEL = (4096, 4096), (1024, 1024, 4, 4)
RULES = {
    "delta_orthogonal": (fx.delta_orthogonal(), KERNEL),
    "identity": (fx.identity(), MATRIX),
    "dirac": (fx.dirac(), KERNEL),
    "bilinear": (fx.bilinear(), KERNEL),
    "stft": (fx.stft(), (4096, 1, 4096)),
    "sparse": (fx.sparse(0.5), MATRIX),
    "sparse_gaussian": (fx.sparse_gaussian(0.5), MATRIX),
    "positive_unit_ball": (fx.positive_unit_ball(), MATRIX),
}


class Others(_Fill):
    params = (list(RULES),)
    param_names = ("rule",)

    def setup(self, name):
        self.prepare(*RULES[name])


IN_TORCH = {
    "orthogonal_": ((2048, 2048),),
    "eye_": (MATRIX,),
    "dirac_": (KERNEL,),
    "sparse_": (MATRIX, 0.5),
}


class Torch:
    params = (list(IN_TORCH),)
    param_names = ("function",)

    def setup(self, name):
        try:
            import torch
        except ImportError:
            raise NotImplementedError("asv skips this without torch") from None
        shape, *self.arguments = IN_TORCH[name]
        self.function, self.out = getattr(torch.nn.init, name), torch.zeros(shape)

    def time_fill(self, name):
        self.function(self.out, *self.arguments)
