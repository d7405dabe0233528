"""The coefficients of stream format 1, constant term first. Made by tools/fit_coefficients.py."""


def _by_width(float32: str, float64: str) -> dict[int, list[float]]:
    return {
        32: [float.fromhex(word) for word in float32.split()],
        64: [float.fromhex(word) for word in float64.split()],
    }


# -log2((1 + s) / (1 - s)) / s, in powers of s^2.
# Fit error before rounding: 1.2e-07 and 1.7e-16.
LOG = _by_width(
    """
    -0x1.71547ap+1 -0x1.ec554cp-1 -0x1.310a68p-1
    """,
    """
    -0x1.71547652b82ffp+1 -0x1.ec709dc39c9ddp-1 -0x1.2776c516aa33p-1 -0x1.a6175675ef2e4p-2
    -0x1.484fac77566c6p-2 -0x1.0bb7b29350ff9p-2 -0x1.f185ddf381b01p-3
    """,
)

# sqrt(2 ln 2) cos(pi x), in powers of x^2.
# Fit error before rounding: 4.7e-08 and 3.9e-18.
COS = _by_width(
    """
    0x1.2d6abep+0 -0x1.73db8ap+2 0x1.31d18cp+2 -0x1.917386p+0
    0x1.08e1a2p-2
    """,
    """
    0x1.2d6abe44afc43p+0 -0x1.73dbb801f304ap+2 0x1.31d75725ba972p+2 -0x1.927889c67215p+0
    0x1.1bbb0727e84a7p-2 -0x1.f1d5241e5a6ddp-6 0x1.29c79b36ca2b7p-9 -0x1.02325556d9dep-13
    0x1.47e0e6c7927f6p-18
    """,
)

# sqrt(2 ln 2) sin(pi x) / x, in powers of x^2.
# Fit error before rounding: 5.3e-09 and 2.6e-19.
SIN = _by_width(
    """
    0x1.d976f4p+1 -0x1.8568aap+2 0x1.80513p+1 -0x1.68a402p-1
    0x1.760c5cp-4
    """,
    """
    0x1.d976f421bde0bp+1 -0x1.8568b93d3aea2p+2 0x1.8054d396150cep+1 -0x1.6941ca3e3a44cp-1
    0x1.8c29a199bb805p-4 -0x1.1c5c7f4a201d4p-7 0x1.1fd903363ebdep-11 -0x1.b0ab0a766baecp-16
    0x1.e6659ff862647p-21
    """,
)

# (exp(x) - 1) / x.
# Fit error before rounding: 1.1e-08 and 1.8e-17.
EXP = _by_width(
    """
    0x1p+0 0x1.fffffep-2 0x1.55547ep-3 0x1.55564ep-5
    0x1.123d28p-7 0x1.6c1aaep-10
    """,
    """
    0x1p+0 0x1.0000000000005p-1 0x1.555555555553p-3 0x1.55555555520e4p-5
    0x1.111111111a078p-7 0x1.6c16c17f39878p-10 0x1.a01a0171e64cp-13 0x1.a019a68057e12p-16
    0x1.71de8bd41bbfbp-19 0x1.28a2b227e6eb3p-22 0x1.ae695b1aff869p-26
    """,
)

# sqrt(2) erfinv(y) / y, in powers of y^2 - 1.
# Fit error before rounding: 1.1e-07 and 2.2e-17.
BULK_NUMERATOR = _by_width(
    """
    0x1.91915ap+1 -0x1.225d8cp+7 0x1.c2a8cap+9 -0x1.d7837ap+9
    0x1.6d0bd4p+6
    """,
    """
    0x1.cc6d312044be7p+1 -0x1.2c77f659d43f9p+10 0x1.4bad8fe5560c7p+16 -0x1.fb11b6661075bp+20
    0x1.4360047096984p+24 -0x1.7412180b85362p+26 0x1.88d8402c8fdaap+27 -0x1.6f47ad10aa74dp+27
    0x1.114e6f1995b2fp+26 -0x1.f6bc808f9299cp+22 0x1.00ee0318ca359p+17
    """,
)
BULK_DENOMINATOR = _by_width(
    """
    0x1p+0 -0x1.f4b1eep+5 0x1.0950b4p+9 -0x1.adf856p+9
    0x1.a126d2p+7
    """,
    """
    0x1p+0 -0x1.93ffcab029c21p+8 0x1.0115feae90f2fp+15 -0x1.c0ca6892466f6p+19
    0x1.480ea44081d35p+23 -0x1.b66c3a2a4d033p+25 0x1.134f849c0da0bp+27 -0x1.3e987c51d153p+27
    0x1.3ad6bb38c9a3cp+26 -0x1.bdc785496c6bp+23 0x1.205d9cf8336eap+19
    """,
)

# z / (t - 1), in powers of t, where z has upper tail probability 2^(-t^2).
# Fit error before rounding: 1.4e-10 and 7.6e-19.
TAIL_NUMERATOR = _by_width(
    """
    0x1.006202p+2 0x1.10486p+6 0x1.5175fap+7 0x1.a33f74p+6
    0x1.34c188p+4 0x1.03f0dcp+0 0x1.7e3032p-7
    """,
    """
    0x1.2287f73c604e7p+2 0x1.272b8cdaf96fap+8 0x1.9734985132429p+11 0x1.6db4030a8d08bp+13
    0x1.16edec4d8a921p+14 0x1.ac9300a9452cep+13 0x1.7ac6174bf616fp+12 0x1.9523371fd0584p+10
    0x1.f3dd987908a2p+7 0x1.4a9cf1cab1ed7p+4 0x1.b722039c91311p-1 0x1.0ea1ddac84bedp-6
    0x1.0d79efd88c036p-13 0x1.370e56b6bea54p-22
    """,
)
TAIL_DENOMINATOR = _by_width(
    """
    0x1p+0 0x1.a0c96cp+4 0x1.6e7bb6p+6 0x1.2e0d66p+6
    0x1.f25dcep+3 0x1.b47e0cp-1 0x1.44995ep-7
    """,
    """
    0x1p+0 0x1.67a0526645e42p+6 0x1.3c646a6eff166p+10 0x1.5d3d7965055c5p+12
    0x1.3c1e9a8cec2bp+13 0x1.135f8c277588p+13 0x1.0856f01a9d6c7p+12 0x1.2edb239663969p+10
    0x1.8a3601c298055p+7 0x1.0e044c44d4c2p+4 0x1.6e0ad34e2c394p-1 0x1.c82db26b1fee4p-7
    0x1.c8b68f27e86a8p-14 0x1.082fc15bad9edp-22
    """,
)
