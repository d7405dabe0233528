"""One rank of test_distributed.py: `python -m ... RANK WORLD FOLDER`. Fails by an assertion."""

import sys
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.oracle import same_bytes, sampled, tensors, ties
from tests.support.advice import advised

EARLY_FSDP = torch.__version__ < "2.8"
"""It cannot train on the CPU, and refuses uneven shards under tensor parallelism."""


class Net(nn.Module):
    """With a tie, a padding row, and tensors that are more than one plain draw."""

    def __init__(self, hidden=22):
        super().__init__()
        self.embed, self.head = nn.Embedding(50, 12, padding_idx=30), nn.Linear(12, 50, bias=False)
        self.up, self.down = nn.Linear(12, hidden), nn.Linear(hidden, 12)
        self.head.weight = self.embed.weight
        nn.init.orthogonal_(self.up.weight)
        self.down.weight.data[:, 3:9].normal_().tanh_()
        self.wide = nn.Parameter(torch.randn(301, 499).sigmoid())
        self.one = nn.Parameter(torch.randn(1, 12))
        self.rates = nn.Buffer(torch.arange(12.0).exp().reciprocal(), persistent=False)

    def forward(self, tokens):
        hidden = self.down(self.up(self.embed(tokens)).relu())
        return self.head(hidden * self.rates + self.one + self.wide.mean())


def gathered(tensor):
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def check_model(factory, shard):
    with torch.device("meta"):
        model = factory()
    shard(model)
    plan = ft.record(factory)
    with CommDebugMode() as communication:
        plan.fill(model, seed=7)
    assert not communication.get_total_counts()
    expected = ft.materialize(factory, seed=7)
    assert all(isinstance(x, DTensor) for x in model.parameters())
    assert ties(model) == ties(expected)
    whole = tensors(expected)
    for name, tensor in tensors(model).items():
        assert same_bytes(gathered(tensor), whole[name]), name

    # What FSDP computes with is what was filled, and it trains alike.
    tokens = torch.arange(16).view(2, 8)
    for each in model, expected:
        for _ in range(2):
            output = each.eval()(tokens)
            each.loss = getattr(output, "logits", output).square().mean()
            if EARLY_FSDP:
                break
            each.loss.backward()
            with torch.no_grad():
                for parameter in each.parameters():
                    parameter -= 0.01 * parameter.grad
    torch.testing.assert_close(model.loss, expected.loss)


def check_tensors(mesh, layouts):
    for placements in layouts:
        for shape in (8, 6), (1, 13):
            tensor = distribute_tensor(torch.zeros(shape), mesh, placements)
            version = tensor._version
            fx.fill(tensor, fx.xavier_normal(), seed=0, name="w")
            assert tensor._version > version
            assert torch.equal(tensor.full_tensor(), sampled(shape, fx.xavier_normal(), "w"))
            fx.fill_many({"v": (tensor, fx.xavier_normal())}, seed=0)
            assert torch.equal(tensor.full_tensor(), sampled(shape, fx.xavier_normal(), "v"))
        index = np.s_[2, 3:4, ::-1]
        fx.fill(tensor, fx.Normal(), seed=0, shape=(5, 6, 13), index=index)
        assert np.array_equal(
            tensor.full_tensor(), fx.sample((5, 6, 13), fx.Normal(), seed=0)[index]
        )
        torch.manual_seed(1)
        whole = ft.init.kaiming_uniform_(torch.empty(shape))
        torch.manual_seed(1)
        assert torch.equal(ft.init.kaiming_uniform_(tensor).full_tensor(), whole)


def check_complex(mesh):
    expected = sampled((5, 3), fx.lecun_uniform(), "", torch.complex64)
    for lazily in torch.clone, torch.conj:
        mine = expected.chunk(mesh.size())[dist.get_rank()]
        local = lazily(torch.zeros_like(mine))
        tensor = DTensor.from_local(local, mesh, [Shard(0)], shape=(5, 3), stride=(3, 1))
        fx.fill(tensor, fx.lecun_uniform(), seed=0)
        assert torch.equal(local, mine)


def check_refusals(mesh):
    partial = DTensor.from_local(torch.zeros(3), mesh, [Partial()])
    with advised("Use Shard or Replicate placements"):
        fx.fill(partial, fx.Normal(), seed=0)
    replicated = fx.fill(partial.redistribute(mesh, [Replicate()]), fx.Normal(), seed=0)
    local = fx.fill(partial.to_local(), fx.Normal(), seed=0, shape=3, index=np.s_[:])
    assert torch.equal(replicated.to_local(), local)
    uneven = DTensor.from_local(torch.zeros(7), mesh, [Shard(0)], shape=(6,), stride=(1,))
    with pytest.raises(ValueError, match="this rank holds"):
        fx.fill(uneven, fx.Normal(), seed=0)
    first_only = distribute_tensor(torch.zeros(4), DeviceMesh("cpu", [0]), [Shard(0)])
    local = fx.fill(first_only, fx.Normal(), seed=0).to_local()
    assert torch.equal(local, sampled((0 if dist.get_rank() else 4,), fx.Normal(), ""))


def check_rules(mesh):
    rules = {(nn.Linear, "weight"): fx.kaiming_normal(), "*": fx.Uniform(-1, 1)}
    sharded, whole = fully_shard(Net(), mesh=mesh), Net()
    for model in sharded, whole:
        ft.init_module(model, rules, seed=0)
    for name, tensor in tensors(sharded).items():
        assert torch.equal(gathered(tensor), tensors(whole)[name]), name
    assert not whole.embed.weight[30].any()


def check_after_forward(mesh, **options):
    """FSDP then holds gathered copies in place of its shards."""

    def factory():
        return nn.Sequential(nn.Linear(4, 6), nn.Linear(6, 4))

    def used():
        model = factory()
        fully_shard(model[1], mesh=mesh, **options)
        with torch.no_grad():
            fully_shard(model, mesh=mesh)(torch.ones(4))
        return model

    def assert_holds(model, expected, names):
        with torch.no_grad():
            output = model(torch.ones(4))
        stored = {name: x.full_tensor() for name, x in model.state_dict().items()}
        assert all(torch.equal(stored[name], expected.get_parameter(name)) for name in names)
        assert torch.equal(output, torch.func.functional_call(factory(), stored, torch.ones(4)))

    plan, expected = ft.record(factory), ft.materialize(factory, seed=0)
    assert_holds(plan.fill(used(), seed=0), expected, tensors(expected))
    plan.fill((model := used())[0], seed=0, prefix="0")
    assert_holds(model, expected, ["0.weight", "0.bias"])
    for each in (model := used()), expected:
        ft.init_module(each, {"*": fx.Normal()}, seed=0)
    assert_holds(model, expected, tensors(expected))

    weight = (model := used())[0].weight
    for copy in weight, weight.data[1:]:
        with advised("Call reshard() on the sharded module"):
            fx.fill(copy, fx.Normal(), seed=0)
        for write in ft.init.normal_, ft.init.zeros_, lambda x: ft.init.constant_(x, 2):
            with pytest.raises(ValueError, match="gathered copy"):
                write(copy)
    assert fx.fill(torch.zeros(2), fx.Constant(1), seed=0).all()
    model.reshard()
    fx.fill(model[0].weight, fx.Normal(), seed=0, name="0.weight")
    assert_holds(model, expected, ["0.weight"])


def check_flattened(use_orig_params):
    def factory():
        return nn.Sequential(nn.Linear(4, 6), nn.LayerNorm(6), nn.Linear(6, 2))

    rules, expected, inner = {"*": fx.Normal()}, factory(), factory()
    options = {"device_id": torch.device("cpu"), "use_orig_params": use_orig_params}
    model = FullyShardedDataParallel(inner, ignored_modules=[inner[2]], **options)
    for part in model, model.module:
        with advised("Fill the model inside its summon_full_params"):
            ft.init_module(part, rules, seed=0)
    with pytest.raises(ValueError, match="has flattened"):
        ft.record(factory).fill(model, seed=0)
    for write in ft.init.normal_, lambda piece: fx.fill(piece, fx.Normal(), seed=0):
        with pytest.raises(ValueError, match="has flattened"):
            write(next(model.parameters()))
    assert fx.fill(inner[2].bias, fx.Constant(1), seed=0).all()
    with model.summon_full_params(model):
        ft.init_module(model, rules, seed=0)
    ft.init_module(expected, rules, seed=0)
    with model.summon_full_params(model):
        assert all(map(torch.equal, inner.state_dict().values(), expected.parameters()))


def check_slices_under_fsdp(mesh):
    plan, whole = ft.record(Net), ft.materialize(Net, seed=0)
    with torch.device("meta"):
        layer = fully_shard(nn.Linear(11, 12), mesh=mesh)
    plan.fill(layer, seed=0, prefix="down", only="weight", parts={"weight": np.s_[:, 11:]})
    assert torch.equal(layer.weight.full_tensor(), whole.down.weight[:, 11:])
    assert layer.bias.is_meta


def check_float8(mesh):
    if not find_spec("torchao"):
        return
    from torchao.float8 import Float8LinearConfig, convert_to_float8_training

    def plain():
        return nn.Sequential(nn.Linear(16, 32))

    with torch.device("meta"):
        config = Float8LinearConfig(enable_fsdp_float8_all_gather=True, emulate=True)
        model = fully_shard(convert_to_float8_training(plain(), config=config), mesh=mesh)
    local = ft.record(plain).fill(model, seed=0)[0].weight.to_local()
    expected = ft.materialize(plain, seed=0)[0].weight.chunk(mesh.size())[dist.get_rank()]
    assert torch.equal(local._tensor, expected)


def on_one_axis(world):
    mesh = init_device_mesh("cpu", (world,))

    def shard(model):
        for module in model.modules():
            if type(module).__name__ in ("GPT2Block", "LlamaDecoderLayer"):
                fully_shard(module, mesh=mesh)
        fully_shard(model, mesh=mesh)

    check_model(Net, shard)
    check_tensors(mesh, [[Shard(0)], [Shard(1)], [Replicate()]])
    check_complex(mesh)
    check_refusals(mesh)
    check_rules(mesh)
    check_slices_under_fsdp(mesh)
    check_after_forward(mesh)
    check_after_forward(mesh, reshard_after_forward=False)
    if world == 2:
        check_float8(mesh)
        from tests.fillox.torch.architectures import ARCHITECTURES

        check_model(ARCHITECTURES["llama"], shard)
        check_model(ARCHITECTURES["gpt2"], shard)
        check_flattened(use_orig_params=True)
        check_flattened(use_orig_params=False)
        wrapped = nn.parallel.DistributedDataParallel(Net())
        ft.record(Net).fill(wrapped, seed=0)
        assert torch.equal(wrapped.module.up.bias, ft.materialize(Net, seed=0).up.bias)


def on_two_axes():
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))

    def shard(model):
        parallelize_module(model, mesh["tp"], {"up": ColwiseParallel(), "down": RowwiseParallel()})
        fully_shard(model, mesh=mesh["dp"])

    check_model(lambda: Net(hidden=24), shard)
    check_tensors(mesh, [[Shard(0), Shard(0)], [Shard(1), Shard(0)], [Replicate(), Shard(1)]])
    check_after_forward(init_device_mesh("cpu", (4,)), reshard_after_forward=2)
    if EARLY_FSDP:
        return
    check_model(Net, shard)
    with torch.device("meta"):
        odd = Net(hidden=21)
    shard(odd)
    with pytest.raises(ValueError, match=r"up\.weight.*does not divide"):
        ft.record(lambda: Net(hidden=21)).fill(odd, seed=0)


if __name__ == "__main__":
    rank, world, store = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3], "store").as_uri()
    # torch 2.6's FSDP calls these on the CPU too, where they have nothing to do.
    for method in "record_event", "wait_event":
        if not hasattr(torch.cpu.Stream, method):
            setattr(torch.cpu.Stream, method, lambda *_: None)
    dist.init_process_group("gloo", store, timedelta(minutes=5), world, rank)
    on_two_axes() if world == 4 else on_one_axis(world)
    dist.barrier()
    dist.destroy_process_group()
