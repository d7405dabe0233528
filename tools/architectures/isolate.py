"""Runs each check in a process of its own, so that a crash or a hang ends only that one."""

import multiprocessing
import signal
from multiprocessing.connection import wait

from tools.architectures.check import FAILED, Outcome, check


def outcomes(model_types, workers, timeout):
    """Yields each model type with its outcome, as they finish."""
    # A fork need not import torch and transformers again, which takes longer than a check.
    context = multiprocessing.get_context("fork")
    waiting, running, latest = list(reversed(model_types)), {}, {}
    while waiting or running:
        while waiting and len(running) < workers:
            name = waiting.pop()
            reader, writer = context.Pipe(duplex=False)
            process = context.Process(target=report, args=(name, writer, timeout), daemon=True)
            process.start()
            writer.close()
            running[reader], latest[name] = (name, process), Outcome(FAILED, "this tool")
        for reader in wait(running):
            name, process = running[reader]
            try:
                latest[name] = reader.recv()
            except EOFError:
                del running[reader]
                reader.close()
                process.join()
                yield name, ended(latest[name], process.exitcode, timeout)


def report(model_type, writer, timeout):
    # The default action ends the process even where it is stuck outside Python.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for outcome in check(model_type):
        signal.alarm(timeout)
        writer.send(outcome)


def ended(outcome, code, timeout):
    if code == 0:
        return outcome
    how = f"took over {timeout} s" if code == -signal.SIGALRM else f"crashed, with status {code}"
    return outcome._replace(note=f"{outcome.note} {how}")
