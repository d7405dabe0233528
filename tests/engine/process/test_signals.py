"""Each signal reaches the host's own handlers, once."""

import pytest

from tests.support.hosts import FILLS, linux
from tests.support.processes import run_python


@pytest.mark.parametrize("switch", ["auto", "threads"])
def test_ctrl_c_stops_a_large_fill_early_and_leaves_no_writer(switch):
    script = """
        import signal, threading, time
        import fillox as fx

        out, rule = np.zeros(1 << 31, np.uint8), fx.Integers(1, 256)
        fx.fill(out[1 : 1 << 21], rule, seed=0, threads=2)

        def interrupt():
            while not out[0]:
                time.sleep(0.001)
            signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        try:
            fx.fill(out, rule, seed=0, threads=2)
        except KeyboardInterrupt:
            written = np.count_nonzero(out[::4096])
            time.sleep(0.2)
            print(out[-1], np.count_nonzero(out[::4096]) - written, fills_rightly())
    """
    assert run_python(FILLS, script, FILLOX_PARALLEL=switch) == "0 0 True"


def test_ctrl_c_inside_a_callback_of_the_compiler_is_not_lost(tmp_path):
    script = """
        import ctypes, signal
        from numba.core import event
        import fillox as fx

        class Interrupter(event.Listener):
            def on_start(self, _):
                ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
            def on_end(self, _):
                pass

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with event.install_listener("numba:run_pass", Interrupter()):
                fx.sample(4, fx.Bits(), seed=0)
        except KeyboardInterrupt:
            print(hex(fx.sample(4, fx.Bits(), seed=0)[0]))
    """
    assert run_python(script, FILLOX_CACHE_DIR=tmp_path) == "0x6627e8d5"


@linux
def test_a_native_handler_outlives_a_compile(tmp_path):
    script = """
        import faulthandler, signal, sys
        import fillox as fx

        signal.signal(signal.SIGTERM, lambda *_: print("chained"))
        faulthandler.register(signal.SIGTERM, sys.stdout, chain=True)
        fx.sample(1 << 20, fx.Bits(), seed=0, threads=2)
        signal.raise_signal(signal.SIGTERM)
    """
    lines = run_python(script, FILLOX_CACHE_DIR=tmp_path).splitlines()
    assert "most recent call first" in lines[0]
    assert lines[-1] == "chained"


@linux
def test_one_signal_during_a_compile_runs_asyncios_handler_once(tmp_path):
    script = """
        import asyncio, os, signal
        from numba.core import event
        import fillox as fx

        class Sender(event.Listener):
            unsent = [signal.SIGTERM]
            def on_start(self, _):
                while self.unsent:
                    os.kill(os.getpid(), self.unsent.pop())
            def on_end(self, _):
                pass

        async def main():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, print, "handled")
            with event.install_listener("numba:run_pass", Sender()):
                fx.sample(4, fx.Bits(), seed=0)
            await asyncio.sleep(0.2)

        asyncio.run(main())
    """
    assert run_python(script, FILLOX_CACHE_DIR=tmp_path) == "handled"


@pytest.mark.parametrize(
    "start",
    ["atexit.register(fill)", "with global_compiler_lock: fill()"],
    ids=["at exit", "inside the host's compile"],
)
def test_a_kernel_compiles_where_no_other_thread_could(tmp_path, start):
    script = """
        import atexit
        from numba.core.compiler_lock import global_compiler_lock
        import fillox as fx

        def fill():
            print(hex(fx.sample(4, fx.Bits(), seed=0)[0]))
    """
    assert run_python(script, start, FILLOX_CACHE_DIR=tmp_path) == "0x6627e8d5"


def test_a_module_can_fill_while_it_is_imported(tmp_path):
    """The compiler imports each package's Numba extension, which may be this very module."""
    (tmp_path / "eager.py").write_text("import fillox as fx; X = fx.sample(4, fx.Bits(), seed=0)")
    script = f"""
        import sys
        from numba.core import event

        class Importer(event.Listener):
            def on_start(self, _):
                import eager
            def on_end(self, _):
                pass

        sys.path.append({str(tmp_path)!r})
        with event.install_listener("numba:run_pass", Importer()):
            import eager
        print(hex(eager.X[0]))
    """
    assert run_python(script, FILLOX_CACHE_DIR=tmp_path / "cache") == "0x6627e8d5"
