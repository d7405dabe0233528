import pytest

from fillox._parse.values import parse_dtype, parse_seed, parse_shape, parse_size


@pytest.mark.parametrize(
    "text",
    [
        *("4096,1024", "4096x1024", "4096 X 1024", "4096\N{MULTIPLICATION SIGN}1024", "4096 1024"),
        *("(4096, 1024)", " [4096, 1024,] ", "4_096,1.024e3"),
    ],
)
def test_shapes_as_people_type_them(text):
    assert parse_shape(text) == (4096, 1024)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("1e9", (10**9,)),
        ("(5,)", (5,)),
        ("()", ()),
        ("0x10", (0, 10)),
        ("9007199254740993", (2**53 + 1,)),
    ],
)
def test_sizes_are_exact(text, shape):
    assert parse_shape(text) == shape


@pytest.mark.parametrize(
    "text",
    [
        *("", ",", "3,,4", "3x", "-1", "2.5", "(3,4", "2**10", "nan", "1e18", "1e999999999"),
        *("1,000,000", "1.000", "1 024", "1," * 65),
    ],
)
def test_a_bad_or_ambiguous_shape_is_refused(text):
    with pytest.raises(ValueError, match="shape"):
        parse_shape(text)


def test_dtypes_in_any_case_and_their_short_names():
    typed = ["bf16", "FP16", "Fp32", "FLOAT64", "torch.bfloat16", "Bool"]
    meant = ["bfloat16", "float16", "float32", "float64", "bfloat16", "bool"]
    assert [parse_dtype(text).name for text in typed] == meant


@pytest.mark.parametrize("text", ["float", "f8", "i8", "complex", ""])
def test_a_dtype_that_libraries_read_differently_is_refused(text):
    with pytest.raises(ValueError, match="unknown dtype"):
        parse_dtype(text)


def test_sizes_tell_decimal_from_binary_units():
    typed = ["5GB", "5gb", "2GiB", "1.5 MB", "500k", "1e9", "7", "7B"]
    meant = [5 * 10**9, 5 * 10**9, 2**31, 1_500_000, 500_000, 10**9, 7, 7]
    assert list(map(parse_size, typed)) == meant


@pytest.mark.parametrize("text", ["", "GB", "-1", "1,5GB", "5 gigs"])
def test_a_bad_size_is_refused(text):
    with pytest.raises(ValueError, match="size must be bytes"):
        parse_size(text)


def test_seeds_are_exact():
    assert list(map(parse_seed, ["007", "0xFF", str(2**128 - 1)])) == [7, 255, 2**128 - 1]


@pytest.mark.parametrize("text", ["", "1.0", "-1", str(2**128), "None"])
def test_a_bad_seed_is_refused(text):
    with pytest.raises(ValueError, match="seed must be an int"):
        parse_seed(text)
