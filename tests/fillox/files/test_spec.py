import numpy as np
import pytest

import fillox as fx
from fillox._files.entries import Drawn
from fillox._files.spec import Spec, read_spec

SPEC = """\
# Modèle
seed = 5
dtype = "bfloat16"
[tensors."encoder.weight"]
shape = [4000, 10]
rule = "kaiming_normal()"
"""
KEY = "encoder.weight"
MEANT = Spec(fx.Stream(5), [Drawn(KEY, (4000, 10), np.dtype("bfloat16"), fx.kaiming_normal(), KEY)])


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (path := tmp_path / "model.toml").write_bytes(text.encode(encoding))
        return read_spec(path, **options)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_spec_saved_on_windows_means_the_same(read, encoding, newline):
    assert read(SPEC.replace("\n", newline), encoding) == MEANT


def test_a_legacy_encoding_is_named_with_its_line(read):
    with pytest.raises(ValueError, match="line 1 is not UTF-8"):
        read(SPEC, "cp1252")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"encoder.weight"', "encoder.weight"),
        ("[4000, 10]", '"4000x10"'),
        ("[4000, 10]", "[4e3, 10]"),
        ("bfloat16", "BF16"),
        ("kaiming_normal()", "Kaiming_Normal"),
        ("5", '"5"'),
        ("Modèle", "." * 100),
        ("Modèle", ", ".join(f"model.layers.{i}.self_attn.q_proj.weight" for i in range(7))),
        pytest.param("Modèle", 'it\'s "a.b" ' * 300_000, id="a long comment"),
    ],
)
def test_other_spellings_mean_the_same(read, old, new):
    assert read(SPEC.replace(old, new)) == MEANT


def test_the_option_replaces_the_top_dtype_but_not_a_tensors_own(read):
    text = SPEC + '[tensors.b]\nshape = 1\nrule = "Normal()"\ndtype = "fp32"'
    entries = read(text, dtype=np.dtype("float16")).entries
    assert [entry.dtype.name for entry in entries] == ["float16", "float32"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seed", "sead", "unknown key 'sead'. Did you mean seed"),
        ("shape", "shpae", "tensor 'encoder.weight': unknown key 'shpae'"),
        ("rule", "# rule", "tensor 'encoder.weight': the key 'rule' is missing"),
        ("kaiming_normal()", "Normal(std=-1)", "tensor 'encoder.weight': std must be"),
        ('"kaiming_normal()"', "3", "rule must be text"),
        ("[4000, 10]", "[4000.5]", "must be an int, got 4000.5"),
        ("[4000, 10]", "[true, 1]", "must be an int, got True"),
        ("5", "5.0", "seed must be a whole number"),
        ("5", "", "not valid TOML.*line 2"),
        ('[tensors."encoder.weight"]', "[[tensors]]", "tensors must be a table"),
        pytest.param("Modèle", "x" * (4 << 20), "limit of 4 MiB", id="size"),
        pytest.param("seed", "a." * 100 + "a", "line 2 has a key with more dots", id="dots"),
        pytest.param("seed", "a.b.c\n" * 250_001, "limit of 500,000", id="all dots"),
        pytest.param("5", "[\n" * 100_000, "not valid TOML", id="depth"),
        pytest.param("5", "9" * 5000, "line 2 has a number", id="digits"),
        pytest.param("seed", '"#" . ' * 100 + "a", "line 2 has a key with", id="quoted dots"),
        pytest.param("seed", "x = '''\n#'''\n" + "a." * 99, "line 4 has a key", id="later dots"),
        pytest.param("encoder.weight", "w" * 5000, "limit of 4,000", id="name"),
        pytest.param("5", '"\\' * 1_000_000, "not valid TOML", id="open strings"),
    ],
)
def test_a_fault_is_named_with_its_file(read, old, new, cause):
    with pytest.raises((ValueError, TypeError), match=f"model.toml: .*{cause}"):
        read(SPEC.replace(old, new))


def test_too_many_tensors_are_refused_before_any_is_looked_at(read):
    with pytest.raises(ValueError, match="limit of 100,000"):
        read("[tensors]\n" + "".join(f"{i}=0\n" for i in range(100_001)))


def test_dots_in_names_and_numbers_are_not_those_of_one_key(read):
    names = [".".join(f"{i}x" * 40) for i in range(50)]
    fields = '{shape = [1.0, 2.0], rule = "Normal(0.5, 1.5)"}'
    text = "tensors = {" + ", ".join(f'"{name}" = {fields}' for name in names) + "}"
    assert [entry.key for entry in read(text).entries] == names
