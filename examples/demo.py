"""Fill a 1 GiB float32 tensor with seeded normals, and print the rate and a digest."""

import hashlib
import time

import numpy as np

import fillox as fx

tensor = np.empty((16384, 16384), np.float32)
for label in "first fill, with compiling and page faults", "second fill":
    start = time.perf_counter()
    fx.fill(tensor, fx.Normal(), seed=0)
    seconds = time.perf_counter() - start
    print(
        f"{label}: 1 GiB in {seconds:.2f} s, {tensor.size / seconds / 1e9:.2f} billion values/s, "
        f"{tensor.nbytes / seconds / 1e9:.1f} GB/s"
    )
print("sha256, the same on every machine:", hashlib.sha256(tensor.data).hexdigest())
