"""Device memory that notices every stray, misaligned or repeated access."""

import numpy as np

POISON = 0xA5


class Fault(AssertionError):
    """The kernel did something that is undefined on a GPU, or that fillox forbids itself."""


class Allocation:
    def __init__(self, address, size):
        self.address = address
        self.data = np.full(size, POISON, np.uint8)
        self.written = np.zeros(size, bool)
        """Which bytes kernels or copies have stored since `forget_writes`."""

    def offsets(self, addresses, size):
        offsets = (addresses - np.uint64(self.address)).astype(np.int64)
        if offsets.min() < 0 or offsets.max() + size > len(self.data):
            raise Fault("access outside an allocation")
        return offsets[:, None] + np.arange(size)


class Memory:
    def __init__(self):
        self.allocations = {}
        # Large allocations straddle a multiple of 2^32, so that addresses carry.
        self._next = (0x7F01 << 32) - 512

    def allocate(self, size):
        allocation = self.allocations[self._next] = Allocation(self._next, size)
        self._next += 1 << 40
        return allocation

    def free(self, address):
        del self.allocations[address]

    def holding(self, address):
        for allocation in self.allocations.values():
            if 0 <= address - allocation.address < len(allocation.data):
                return allocation
        raise Fault("access outside an allocation")

    def forget_writes(self):
        for allocation in self.allocations.values():
            allocation.written[:] = False

    def load(self, addresses, size):
        """A row of `size` bytes for each address."""
        allocation = self.holding(int(addresses[0]))
        offsets = allocation.offsets(addresses, size)
        return allocation.data[offsets]

    def store(self, addresses, rows):
        allocation = self.holding(int(addresses[0]))
        offsets = allocation.offsets(addresses, rows.shape[1])
        before = np.count_nonzero(allocation.written)
        allocation.data[offsets], allocation.written[offsets] = rows, True
        if np.count_nonzero(allocation.written) != before + rows.size:
            raise Fault("a byte was written twice")

    def copy_in(self, address, data):
        self.store(np.array([address], np.uint64), np.frombuffer(data, np.uint8)[None])
