"""The same weights on any number of ranks. Each of these prints the same digest:

torchrun --nproc-per-node 1 --master-addr 127.0.0.1 examples/sharded_model.py
torchrun --nproc-per-node 3 --master-addr 127.0.0.1 examples/sharded_model.py
"""

import hashlib

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import fillox.torch


def build():
    blocks = [nn.TransformerEncoderLayer(64, 4, 256, batch_first=True) for _ in range(2)]
    model = nn.Sequential(nn.Embedding(1000, 64, padding_idx=0), *blocks, nn.Linear(64, 1000))
    model[-1].weight = model[0].weight
    return model


def digest(tensors):
    return hashlib.sha256(b"".join(x.detach().numpy().tobytes() for x in tensors)).hexdigest()


def main():
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))

    plan = fillox.torch.record(build)
    with torch.device("meta"):
        model = build()
    for module in *model[1:-1], model:
        fully_shard(module, mesh=mesh)
    plan.fill(model, seed=0)

    # Only this comparison needs the whole model.
    sharded = digest(x.full_tensor() for x in model.parameters())
    if dist.get_rank() == 0:
        print(f"{mesh.size()} ranks:    {sharded}")
        print(f"one process: {digest(fillox.torch.materialize(build, seed=0).parameters())}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
