"""The pinned digests. `python -m fillox._check.table` prints this machine's, in the same form."""

from importlib.resources import files

from fillox._check.cases import cases

HEADER = "# A case's name, then its digest. No line may ever change."


def pinned() -> dict[str, str]:
    lines = files("fillox._check").joinpath("digests.txt").read_text("ascii").splitlines()
    return dict(line.split() for line in lines if line != HEADER)


if __name__ == "__main__":
    print(HEADER, *sorted(f"{case.name} {case.digest()}" for case in cases()), sep="\n")
