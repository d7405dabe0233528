"""A constructor's yes-or-no questions about random values, such as "is this matrix orthogonal?".

There is no seed yet, so each is answered under a trial one. A replay asks them all again.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count

from fillox.engine.core.stream import Stream
from fillox.torch._graph.evaluate import Evaluator
from fillox.torch._graph.survey import survivors, ticket_of
from fillox.torch._graph.values import Call, walk

_TRIALS = 32
"""For small tensors, so that an answer that varies is refused for every seed, and not for some."""
_MOST_RETRIED = 1 << 14


def _trial(seed: int) -> Evaluator:
    streams = map(Stream(seed).child, count())
    return Evaluator(defaultdict(lambda: next(streams)))


class Branches:
    def __init__(self, answers: Iterable[bool] = ()) -> None:
        """`answers` are those of an earlier recording, which spare computing them again."""
        self.taken: dict[Call, bool] = {}
        self.confirmed: Stream | None = None
        """The latest seed that was found to give the same answers."""
        self._answers = iter(answers)
        self._evaluator: Evaluator | None = None

    def take(self, question: Call) -> bool:
        if (answer := next(self._answers, None)) is None:
            self._evaluator = self._evaluator or _trial(0)
            answer = self._evaluator.answer(question)
        self.taken[question] = answer
        return answer

    def close(self) -> None:
        """Let go of the trial's tensors."""
        self._evaluator = None

    def hold_under(self, evaluator: Evaluator) -> bool:
        return all(evaluator.answer(call) == answer for call, answer in self.taken.items())

    def may_vary(self, named: Iterable[int]) -> bool:
        """Whether other trials disagree, or a draw that decides has no stream to ask it on."""
        operands = [x for call in self.taken for x in call.operands]
        tickets = {ticket_of(origin) for x in operands for origin in survivors(x)}
        if tickets - {None, *named}:
            return True
        is_small = all(step.size <= _MOST_RETRIED for x in operands for step in walk(x))
        trials = range(1, _TRIALS) if operands and is_small else ()
        return not all(self.hold_under(_trial(seed)) for seed in trials)
