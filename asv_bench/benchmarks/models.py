"""Whole models: GPT-2 small against its stock constructor, and a Llama of 70B parameters.

`python -m asv_bench.benchmarks.models` prints the figures. Memory is measured in fresh processes.
"""

import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from time import perf_counter

import torch
from transformers import GPT2Config, GPT2LMHeadModel, LlamaConfig, LlamaForCausalLM

import fillox.torch

DTYPES = ["float32", "bfloat16"]
WORLDS = [128, 256, 512]
MIB = 1 << 20


def gpt2():
    return GPT2LMHeadModel(GPT2Config())


def llama_70b():
    sizes = {"vocab_size": 128_256, "hidden_size": 8192, "intermediate_size": 28_672}
    heads = {"num_attention_heads": 64, "num_key_value_heads": 8}
    return LlamaForCausalLM(LlamaConfig(num_hidden_layers=80, **sizes, **heads))


def stock(dtype):
    torch.set_default_dtype(getattr(torch, dtype))
    try:
        return gpt2()
    finally:
        torch.set_default_dtype(torch.float32)


def materialize(dtype):
    return fillox.torch.materialize(gpt2, seed=0, dtype=dtype)


BUILDERS = {"materialize": materialize, "stock": stock}


def timed(function, *arguments):
    start = perf_counter()
    result = function(*arguments)
    return perf_counter() - start, result


def peak_bytes():
    if sys.platform == "linux":
        # Unlike ru_maxrss, this does not start from the parent's peak.
        with open("/proc/self/status") as status:  # noqa: PTH123
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def first_build(builder, dtype, start_numba=False):
    """Its seconds, and its peak memory above the imports as a multiple of the weights.

    Numba takes a fixed amount at its first kernel, which `start_numba` counts with the imports.
    """
    if start_numba:
        fillox.sample(4, fillox.Normal(), seed=0)
    imports = peak_bytes()
    seconds, model = timed(BUILDERS[builder], dtype)
    return seconds, (peak_bytes() - imports) / sum(x.nbytes for x in model.parameters())


def add_lora(folder, start_numba=False):
    """Its seconds, and the peak over the loaded model's: with the imports, and above them."""
    from peft import LoraConfig, get_peft_model

    if start_numba:
        fillox.sample(4, fillox.Normal(), seed=0)
    imports, model = peak_bytes(), GPT2LMHeadModel.from_pretrained(folder)
    # The weights are mapped from the file, and count only once they have been read.
    sum(x.detach().sum() for x in model.parameters())
    loaded, config = peak_bytes(), LoraConfig(target_modules=["c_attn"], fan_in_fan_out=True)
    seconds, _ = timed(
        lambda: fillox.torch.materialize(lambda: get_peft_model(model, config), seed=0)
    )
    return seconds, peak_bytes() / loaded, (peak_bytes() - imports) / (loaded - imports)


def lora_on_gpt2(*options):
    with tempfile.TemporaryDirectory() as folder:
        fillox.torch.record(gpt2).save(folder, seed=0, force=True)
        return in_fresh_process(add_lora, folder, *options)


def record_llama():
    """Its seconds, and the peak MiB of the whole process."""
    seconds, _ = timed(fillox.torch.record, llama_70b)
    return seconds, peak_bytes() / MIB


def fill_one_rank(world):
    """The seconds, the MiB held and the peak MiB added, for rank 0 of the Llama in bfloat16."""
    from torch.distributed.fsdp import fully_shard
    from torch.testing._internal.distributed.fake_pg import FakeStore

    # Filling needs no communication, so the other ranks need not exist.
    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=world)
    plan = fillox.torch.record(llama_70b)
    with torch.device("meta"):
        model = llama_70b().bfloat16()
    for module in *model.model.layers, model:
        fully_shard(module)
    before = peak_bytes()
    seconds, _ = timed(lambda: plan.fill(model, seed=0))
    held = sum(x.to_local().nbytes for x in model.parameters())
    return seconds, held / MIB, (peak_bytes() - before) / MIB


class GPT2:
    params = (list(BUILDERS), DTYPES)
    param_names = ("builder", "dtype")
    number, repeat, warmup_time, timeout = 1, 3, 0, 600

    def setup(self, builder, dtype):
        materialize(dtype)

    def time_build(self, builder, dtype):
        BUILDERS[builder](dtype)

    def track_peak_over_weights(self, builder, dtype):
        return in_fresh_process(first_build, builder, dtype)[1]

    track_peak_over_weights.unit = "ratio"


class LoRA:
    timeout = 600

    def track_peak_over_loaded(self):
        return lora_on_gpt2()[2]

    track_peak_over_loaded.unit = "ratio"


class Llama70B:
    number, repeat, warmup_time, timeout = 1, 3, 0, 600

    def time_record(self):
        fillox.torch.record(llama_70b)

    def track_record_peak(self):
        return in_fresh_process(record_llama)[1]

    def track_rank_seconds(self, world):
        return in_fresh_process(fill_one_rank, world)[0]

    def track_rank_peak(self, world):
        return in_fresh_process(fill_one_rank, world)[2]

    track_rank_seconds.params = track_rank_peak.params = WORLDS
    track_rank_seconds.param_names = track_rank_peak.param_names = ("ranks",)
    track_rank_seconds.unit = "seconds"
    track_record_peak.unit = track_rank_peak.unit = "MiB"


def main(turns=5):
    for dtype in DTYPES:
        materialize(dtype)
        times = [[timed(build, dtype)[0] for build in BUILDERS.values()] for _ in range(turns)]
        print(f"GPT-2 small in {dtype}, medians of {turns} turns")
        for builder, seconds in zip(BUILDERS, zip(*times, strict=True), strict=True):
            first, peak = in_fresh_process(first_build, builder, dtype)
            print(
                f"  {builder:12} {median(seconds):5.2f} s. In a fresh process {first:5.2f} s, "
                f"and a peak of {peak:.2f} times the weights"
            )
        _, peak = in_fresh_process(first_build, "materialize", dtype, True)
        print(f"  with Numba's start-up counted as an import, a peak of {peak:.2f} times")
        print(f"  materialize is {median(b / a for a, b in times):.1f} times as fast")
    for start_numba in False, True:
        seconds, whole, above = lora_on_gpt2(start_numba)
        print(
            f"LoRA on a loaded GPT-2{', Numba started' * start_numba}: {seconds:.2f} s, and a "
            f"peak of {whole:.3f} times, or {above:.3f} above the imports"
        )
    seconds, peak = in_fresh_process(record_llama)
    print(f"Llama 70B: recorded in {seconds:.1f} s, in a process of {peak:.0f} MiB")
    for world in WORLDS:
        seconds, held, peak = in_fresh_process(fill_one_rank, world)
        print(f"  one rank of {world}: {held:.0f} MiB in {seconds:.2f} s, peak up {peak:.0f} MiB")


if __name__ == "__main__":
    main()
