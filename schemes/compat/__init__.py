"""Other frameworks' initialisers, under their own names and with their own arguments."""

from fillox.schemes.compat import bigdl, caffe, flodl, jittor, paddle

__all__ = ["bigdl", "caffe", "flodl", "jittor", "paddle"]
