import decimal
import pickle

import numpy as np
import pyarrow as pa
import pytest

import wiremill

NUMBERS = [
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float32",
    "float64",
    "bool",
]


def assert_holds(made, expected, dtype="float32"):
    np.testing.assert_array_equal(np.asarray(made), np.asarray(expected, dtype), strict=True)


def random_values(dtype, *shape):
    return np.random.default_rng(1).integers(-100 if dtype[0] in "if" else 0, 100, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_flows_become_the_same_matrix_from_a_reader_and_from_a_table(generate, sample, device, dtype):
    captures = [sample, generate("probes", "--bytes=8e6")]
    table = wiremill.flows(captures, device="cpu")
    made = wiremill.matrix(wiremill.FlowReader(captures, device=device), dtype=dtype)
    left_out = ["src_ip", "dst_ip", "start_time", "end_time", "end_reason"]
    assert made.columns == table.drop_columns(left_out).column_names
    assert (made.device, made.dtype, made.shape) == (device, dtype, (table.num_rows, len(made.columns)))
    expected = np.column_stack([table[name].to_numpy() for name in made.columns])
    assert np.isnan(expected).any()
    assert_holds(made, expected, dtype)
    moved = wiremill.matrix(table, dtype=dtype, device=device)
    assert moved.device == device
    assert_holds(moved, expected, dtype)


def test_columns_are_chosen_by_name(sample, device):
    names = ["handshake_rtt", "packets"]
    made = wiremill.matrix(wiremill.FlowReader(sample, device=device), columns=names, missing=-1)
    table = wiremill.flows(sample)
    assert_holds(made, np.column_stack([table[name].fill_null(-1) for name in names]))


def test_no_rows_give_an_empty_matrix(sample, device):
    reader = wiremill.FlowReader(sample.read_bytes()[:24], device=device)
    assert np.asarray(wiremill.matrix(reader, columns="packets,duration", device=device)).shape == (0, 2)


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("start", [0, 3, 17])
def test_sliced_arrow_columns_with_nulls(dtype, start):
    values = random_values(dtype, 100)
    null = np.arange(100) % 3 == 0
    column = pa.array(values, mask=null)
    expected = np.where(null, np.nan, values.astype(float))[start:, None]
    chunked = pa.chunked_array([column[start:50], column[50:]])
    struct = pa.StructArray.from_arrays([column], ["x"])[start:]
    for data in (
        column[start:],
        chunked,
        pa.table({"x": chunked}),
        pa.record_batch({"x": column})[start:],
        struct,
    ):
        assert_holds(wiremill.matrix(data), expected)


def test_other_arrow_types():
    table = pa.table(
        {
            "half": pa.array(np.array([1, 2, 3], "float16")),
            "text": pa.array(["a", "b", None], pa.large_string()),
            "coded": pa.array([7, None, 7]).dictionary_encode(),
            "money": [decimal.Decimal("1.5")] * 3,
            "nothing": [None] * 3,
            "ragged": [[1], [], [2, 3]],
            "time": pa.array([1, 2, 3], pa.timestamp("s")),
            "pair": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.int16(), 2)),
        }
    )
    made = wiremill.matrix(table[1:], missing=0)
    assert made.columns == ["half", "coded", "money", "pair[0]", "pair[1]"]
    assert_holds(made, [[2, 0, 1.5, 3, 4], [3, 7, 1.5, 5, 6]])


def test_pandas_frames_without_their_index():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [1, 2, 3], "b": [0.5, None, 2], "c": list("xyz")}, index=[9, 4, 7])
    assert_holds(wiremill.matrix(frame), [[1, 0.5], [2, np.nan], [3, 2]])
    assert_holds(wiremill.matrix(frame["a"]), [[1], [2], [3]])
    frame["anything"] = [object(), 1, "x"]
    assert_holds(wiremill.matrix(frame, columns=["a", "a"]), [[1, 1], [2, 2], [3, 3]])
    assert_holds(wiremill.matrix(pandas.Series([1], index=["schema"])), [[1]])


def test_polars_frames():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"a": [1, None], "b": ["x", "y"], "c": [True, False]})
    assert_holds(wiremill.matrix(frame), [[1, 1], [np.nan, 0]])
    assert_holds(wiremill.matrix(frame["a"], missing=5), [[1], [5]])


def test_duckdb_results():
    duckdb = pytest.importorskip("duckdb")
    assert_holds(wiremill.matrix(duckdb.sql("SELECT range, range / 2 FROM range(2)")), [[0, 0], [1, 0.5]])


@pytest.mark.parametrize("dtype", NUMBERS)
def test_numpy_arrays_with_any_strides(dtype, device):
    whole = random_values(dtype, 70, 45)
    for array in (
        whole,
        whole.T,
        whole[::-2, 3::3],
        whole[:, 1],
        np.broadcast_to(whole[0], (3, 45)),
        whole[:0],
    ):
        made = wiremill.matrix(array, device=device)
        assert_holds(made, array if array.ndim == 2 else array[:, None])


def test_an_array_that_fits_is_not_copied_and_stays_read_only():
    array = random_values("float32", 5, 4)
    array.flags.writeable = False
    same = np.from_dlpack(wiremill.matrix(array))
    assert np.shares_memory(same, array)
    assert not same.flags.writeable
    column = np.asarray(wiremill.matrix(array[0]))
    assert column.shape == (4, 1)
    assert not column.flags.writeable


def test_nan_counts_as_missing_wherever_it_comes_from(device):
    values = np.array([1, np.nan], "float32")
    for data in (values, pa.array(values), wiremill.matrix(values, device=device)):
        assert_holds(wiremill.matrix(data, missing=0), [[1], [0]])


def test_the_names_survive_moving_and_pickling(device):
    made = wiremill.matrix(pa.table({"a": [1], "b": [2]}), dtype=float, device=device)
    for copy in (wiremill.matrix(made, dtype=np.float64, device="cpu"), pickle.loads(pickle.dumps(made))):
        assert copy.columns == ["a", "b"]
        assert_holds(copy, [[1, 2]], "float64")


def test_a_result_outlives_its_matrix():
    arrays = [np.asarray(wiremill.matrix(np.full((600_000, 2), n))) for n in range(3)]
    assert [(array.min(), array.max()) for array in arrays] == [(0, 0), (1, 1), (2, 2)]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pa.table({"packets": [1]}), {"columns": ["packet"]}, "the nearest: 'packets'"),
        (pa.table({"ip": ["x"]}), {"columns": ["ip"]}, "'ip' is text"),
        (pa.table({"ip": ["x"]}), {}, "no column holds numbers"),
        (pa.table({"a": [[1]]}), {"columns": ["a"]}, "cannot be read"),
        (pa.table({"a": [1]}), {"columns": []}, "empty"),
        (pa.array([[1, None]], pa.list_(pa.int8(), 2)), {}, "no null"),
        (np.zeros(3), {"columns": ["a"]}, "only a table"),
        (np.zeros(3), {"dtype": "int32"}, "float32 or float64"),
        (np.zeros((2, 2, 2)), {}, "dimensions"),
        (np.zeros(3, "complex64"), {}, "must hold"),
        (np.zeros(3, ">f4"), {}, "byte order"),
        (np.frombuffer(bytes(9), "float32", offset=1), {}, "aligned|byte order"),
        (np.array(["x", 1], object), {}, "not object"),
        (np.ma.masked_equal([1, 2], 2), {}, "mask"),
        ("day.pcap", {}, "not str"),
    ],
)
def test_what_cannot_be_a_matrix_is_refused(data, options, message):
    with pytest.raises(wiremill.UsageError, match=message):
        wiremill.matrix(data, **options)
