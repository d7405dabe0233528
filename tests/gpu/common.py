import os

import ml_dtypes
import numpy as np

import fillox as fx

IS_SMALL, _IS_FEW = (word in os.environ.get("FILLOX_GPU_CHECK", "") for word in ("small", "few"))
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
RULE, SEED = fx.Normal(0.5, 2), (1 << 127) + 9


def some(cases):
    return list(cases)[: 1 if _IS_FEW else None]


def expected(shape, rule=RULE, **arguments):
    return fx.sample(shape, rule, seed=SEED, **arguments).tobytes()


def bytes_of(tensor):
    import torch

    return tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().tobytes()
