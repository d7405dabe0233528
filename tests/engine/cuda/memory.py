"""Device memory that notices every stray, misaligned or repeated access."""

import numpy as np

POISON = 0xA5


class Fault(AssertionError):
    """The kernel did something that is undefined on a GPU, or that fillox forbids itself."""


class Allocation:
    def __init__(self, address, data):
        self.address, self.data = address, data
        self.written = np.zeros(len(data), bool)
        """Which bytes kernels or copies have stored since `forget_writes`."""

    def offsets(self, addresses, size):
        offsets = (addresses - np.uint64(self.address)).astype(np.int64)
        if offsets.min() < 0 or offsets.max() + size > len(self.data):
            raise Fault("access outside an allocation")
        return offsets[:, None] + np.arange(size)


class Memory:
    def __init__(self):
        self.allocations = {}
        # Past the host's addresses. Large allocations straddle a multiple of 2^32, and so carry.
        self._next = (1 << 48) + (0x7F01 << 32) - 512

    def allocate(self, size):
        self._next += 1 << 40
        return self.adopt(self._next, np.full(size, POISON, np.uint8))

    def adopt(self, address, data):
        allocation = self.allocations[address] = Allocation(address, data)
        return allocation

    def free(self, address):
        del self.allocations[address]

    def holds(self, address):
        return any(0 <= address - at < len(x.data) for at, x in self.allocations.items())

    def holding(self, address):
        for allocation in self.allocations.values():
            if 0 <= address - allocation.address < len(allocation.data):
                return allocation
        raise Fault("access outside an allocation")

    def forget_writes(self):
        for allocation in self.allocations.values():
            allocation.written[:] = False

    def _reached(self, addresses, size):
        """Each allocation, which of the addresses are in it, and the offsets of their bytes."""
        left = np.arange(len(addresses))
        while len(left):
            allocation = self.holding(int(addresses[left[0]]))
            inside = addresses[left] - np.uint64(allocation.address) < len(allocation.data)
            chosen, left = left[inside], left[~inside]
            yield allocation, chosen, allocation.offsets(addresses[chosen], size)

    def load(self, addresses, size):
        """A row of `size` bytes for each address."""
        rows = np.empty((len(addresses), size), np.uint8)
        for allocation, chosen, offsets in self._reached(addresses, size):
            rows[chosen] = allocation.data[offsets]
        return rows

    def store(self, addresses, rows):
        for allocation, chosen, offsets in self._reached(addresses, rows.shape[1]):
            before = np.count_nonzero(allocation.written)
            allocation.data[offsets], allocation.written[offsets] = rows[chosen], True
            if np.count_nonzero(allocation.written) != before + offsets.size:
                raise Fault("a byte was written twice")

    def lower(self, addresses, bounds):
        """An atomic minimum of uint64, which many threads may take of one word."""
        allocation = self.holding(int(addresses[0]))
        np.minimum.at(
            allocation.data.view("u8"), allocation.offsets(addresses, 8)[:, 0] // 8, bounds
        )

    def copy_in(self, address, data):
        self.store(np.array([address], np.uint64), np.frombuffer(data, np.uint8)[None])
