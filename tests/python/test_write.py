import resource
import signal
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet
import pytest

import wiremill

ENDINGS = ["csv", "jsonl", "parquet", "arrow"]


def content(path):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    return pa.ipc.open_file(path).read_all() if path.suffix == ".arrow" else path.read_bytes()


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("passed", ["ip or ip6", "port 1"])
def test_a_file_holds_what_the_commands_does(flows, sample, device, ending, passed):
    theirs, ours = flows.folder / f"command.{ending}", flows.folder / f"python.{ending}"
    flows.run(sample, "--names", "--sequence=3", "--filter", passed, "-o", theirs)
    reader = wiremill.FlowReader(sample, names=True, sequence=3, filter=passed, device=device)
    reader.write(ours)
    assert content(ours) == content(theirs)
    assert (reader.stats["flows"] == 0) == (passed == "port 1")


def test_many_batches_become_few_row_groups(tmp_path):
    reader = wiremill.ScanReader(b"a" * 3_000_000, ["a"])
    first = next(reader).num_rows
    reader.write(tmp_path / "rest.parquet")
    file = pyarrow.parquet.ParquetFile(tmp_path / "rest.parquet")
    assert file.read()["offset"].to_pylist() == list(range(first, 3_000_000))
    assert 1 < file.num_row_groups < 25
    assert reader.stats["matches"] == 3_000_000


def test_no_input_is_overwritten(tmp_path, sample):
    path = tmp_path / "input.csv"
    (tmp_path / "link.csv").symlink_to(path)
    path.write_text(text := "label,dst_port\nweb,443\n")
    for reader in (
        wiremill.FlowReader(sample, labels=path),
        wiremill.ScanReader(path, ["web"]),
        wiremill.ScanReader(tmp_path, ["web"]),
        wiremill.ScanReader(sample, wiremill.Matcher(path)),
    ):
        with pytest.raises(wiremill.UsageError, match="is an input"):
            reader.write(tmp_path / "link.csv")
    assert path.read_text() == text


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~list.txt").write_text("abc\n")
    wiremill.ScanReader(b"xabc", "~list.txt").write("~out.arrow")
    assert content(tmp_path / "~out.arrow")["offset"].to_pylist() == [1]


def test_a_second_write_does_not_empty_the_file(tmp_path, sample):
    reader = wiremill.FlowReader(sample)
    reader.write(path := tmp_path / "out.csv")
    before = path.read_bytes()
    with pytest.raises(wiremill.UsageError, match="closed"):
        reader.write(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "rotate", "error", "message"),
    [
        ("out.txt", None, wiremill.UsageError, "must end in"),
        ("out.csv", 5, wiremill.UsageError, "needs an interface"),
        ("out.csv", 0.5, wiremill.UsageError, "cannot be 0.5"),
        ("absent/out.parquet", None, FileNotFoundError, "cannot write"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, sample, name, rotate, error, message):
    with pytest.raises(error, match=message):
        wiremill.FlowReader(sample).write(tmp_path / name, rotate=rotate)
    assert not list(tmp_path.iterdir())


def test_damage_is_a_warning_and_the_rest_is_written(tmp_path, sample):
    with pytest.warns(wiremill.DamageWarning):
        wiremill.FlowReader(sample.read_bytes()[:-5]).write(tmp_path / "out.arrow")
    assert content(tmp_path / "out.arrow").num_rows > 0


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_full_disk_keeps_the_old_file(tmp_path, sample, ending):
    (path := tmp_path / f"out.{ending}").write_text("old")
    done = subprocess.run(
        [sys.executable, "-c", f"import wiremill; wiremill.FlowReader('{sample}').write('{path}')"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert f"cannot write {path}" in done.stderr.splitlines()[-1]
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_ctrl_c_leaves_no_file(tmp_path, ending):
    program = f"""if True:
        import signal, wiremill
        signal.signal(signal.SIGINT, signal.default_int_handler)
        wiremill.ScanReader([bytes(2**30)] * 100, [bytes(1)]).write("out.{ending}")
    """
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        while not list(tmp_path.iterdir()):
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith(b"KeyboardInterrupt\n")
    assert not list(tmp_path.iterdir())
