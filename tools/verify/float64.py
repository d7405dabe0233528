"""Each float64 transform against mpmath, at extreme words and random ones of every size."""

import fillox as fx
from tests.support.formulas import BOUNDS, INTERVALS, errors
from tests.support.scripted import extreme_pairs, extreme_words
from tools.verify.chosen import random_words
from tools.verify.report import verdict


def check(rule, words):
    found = errors(rule, words, 64)
    at = found.argmax()
    given = words[at & ~1 :][:2] if isinstance(rule, fx.Normal | fx.LogNormal) else [words[at]]
    where = ", ".join(f"{word:#018x}" for word in given)
    text = f"{rule}: {found[at]:.2f} eps at {where}, of {len(words):,} words"
    return verdict(found[at] <= BOUNDS[type(rule).__name__], text)


def main():
    many, few = extreme_pairs(64) + random_words(50_000), extreme_words(64, 0) + random_words(1000)
    plain = [check(rule, many) for rule in (fx.Normal(), fx.LogNormal(), fx.Exponential())]
    return all(plain + [check(rule, few) for rule in INTERVALS])
