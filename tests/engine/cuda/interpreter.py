"""Executes a PTX kernel, all threads at once, with NumPy. It shares no code with fillox."""

import re
from functools import lru_cache

import numpy as np

from tests.engine.cuda.instructions import arithmetic
from tests.engine.cuda.memory import Fault

_MOST_STEPS = 2_000_000


@lru_cache(maxsize=8)
def parse(ptx):
    """The parameters' names, the labels' places, and (guard, opcode, operands) for the rest."""
    head, body = re.sub(r"//.*", "", ptx[ptx.index(".entry") :]).split("{", 1)
    parameters = re.findall(r"\.param \.u64 (?:\.ptr \.align \d+ )?(\w+)", head)
    if len(parameters) != head.count(".param"):
        raise Fault("a parameter is not a uint64")
    # From sm_100, NVVM drops half of a register into a scoped one.
    body = re.sub(r"\{ \.reg \.b\d+ tmp; (.*;) \}", r"\1", body)
    labels, code = {}, []
    for line in map(str.strip, body.splitlines()):
        if line.endswith(":"):
            labels[line[:-1]] = len(code)
        elif line and line != "}" and not line.startswith((".reg", ".pragma")):
            if not (match := re.fullmatch(r"(?:@(\S+)\s+)?([a-z][\w.]*)\s*([^;]*);", line)):
                raise Fault(f"unknown instruction {line}")
            code.append((match[1], match[2], re.findall(r"\{.*?\}|[^,\s]+", match[3])))
    return parameters, labels, code


def execute(ptx, blocks, threads, arguments, memory):
    grid = _Grid(ptx, blocks, threads, arguments, memory)
    for name, size, listed in re.findall(
        r"\.global \.align \d+ \.b8 (\S+)\[(\d+)\] = \{(.*)\}", ptx
    ):
        table, given = memory.allocate(int(size)), list(map(int, listed.split(",")))
        table.data[:] = given + [0] * (int(size) - len(given))
        grid.tables[name] = table.address
    with np.errstate(all="ignore"):
        grid.run()
    for address in grid.tables.values():
        memory.free(address)


class _Grid:
    def __init__(self, ptx, blocks, threads, arguments, memory):
        parameters, self.labels, self.code = parse(ptx)
        self.parameters = dict(zip(parameters, arguments, strict=True))
        self.memory, self.size, self.registers = memory, blocks * threads, {}
        self.active, self.tables = np.arange(self.size), {}
        block, thread = np.divmod(self.active, threads)
        specials = {"tid": thread, "ctaid": block, "ntid": threads, "nctaid": blocks}
        for name, values in specials.items():
            self.write(f"%{name}.x", values)

    def run(self):
        """The threads that are furthest behind go first, so that they meet the others again."""
        waiting = {0: [self.active]}
        for _ in range(_MOST_STEPS):
            if not waiting:
                return
            place = min(waiting)
            arrived = waiting.pop(place)
            self.active = arrived[0] if len(arrived) == 1 else np.concatenate(arrived)
            for following, threads in self.step(place):
                if len(threads):
                    waiting.setdefault(following, []).append(threads)
        raise Fault("the kernel does not end")

    def step(self, place):
        """Where the active threads go next."""
        (guard, opcode, operands), moves = self.code[place], []
        if guard:
            chosen = (self.read(guard.lstrip("!")) != 0) != guard.startswith("!")
            moves.append((place + 1, self.active[~chosen]))
            self.active = self.active[chosen]
        if opcode == "ret" or not len(self.active):
            return moves
        if opcode in ("bra", "bra.uni"):
            return [*moves, (self.labels[operands[0]], self.active)]
        self.perform(opcode, *operands)
        return [*moves, (place + 1, self.active)]

    def perform(self, opcode, first, *rest):
        if opcode == "ld.param.u64":
            self.write(first, self.parameters[rest[0][1:-1]])
        elif match := re.fullmatch(r"(ld|st)\.global(?:\.v[24])?\.[ubf](\d+)", opcode):
            dtype = np.dtype(f"<u{int(match[2]) // 8}")
            if match[1] == "ld":
                self.load(_listed(first), rest[0], dtype)
            else:
                self.store(first, _listed(rest[0]), dtype)
        elif opcode == "atom.global.min.u64":
            self.memory.lower(self.addresses(rest[0], 8), self.read(rest[1]))
        elif opcode in ("mov.b32", "mov.b64") and "{" in first + rest[0]:
            self.regroup(_listed(first), _listed(rest[0]), int(opcode[-2:]))
        else:
            self.write(first, arithmetic(opcode)(*map(self.read, rest)))

    def regroup(self, targets, sources, width):
        whole = sum(self.read(x) << i * width // len(sources) for i, x in enumerate(sources))
        each = width // len(targets)
        for i, name in enumerate(targets):
            self.write(name, whole >> i * each & (1 << each) - 1)

    def load(self, names, where, dtype):
        size = len(names) * dtype.itemsize
        columns = self.memory.load(self.addresses(where, size), size).view(dtype).T
        for name, column in zip(names, columns, strict=True):
            self.write(name, column)

    def store(self, where, names, dtype):
        rows = np.stack([self.read(name) for name in names], axis=1).astype(dtype).view(np.uint8)
        self.memory.store(self.addresses(where, rows.shape[1]), rows)

    def addresses(self, operand, size):
        base, _, offset = operand[1:-1].partition("+")
        addresses = self.read(base) + self.read(offset or "0")
        if (addresses % size).any():
            raise Fault("misaligned access")
        return addresses

    def read(self, operand):
        if operand in self.tables:
            return np.full(len(self.active), self.tables[operand], np.uint64)
        if not operand.startswith("%"):
            is_float = operand[:2] in ("0f", "0d")
            number = int(operand[2:], 16) if is_float else int(operand.rstrip("U"), 0)
            return np.full(len(self.active), number % (1 << 64), np.uint64)
        if operand not in self.registers or not self.registers[operand][1][self.active].all():
            raise Fault(f"{operand} is read before it is set")
        return self.registers[operand][0][self.active]

    def write(self, name, values):
        if name not in self.registers:
            self.registers[name] = np.empty(self.size, np.uint64), np.zeros(self.size, bool)
        bits, defined = self.registers[name]
        bits[self.active], defined[self.active] = values, True


def _listed(operand):
    return operand.strip("{}").replace(",", " ").split()
