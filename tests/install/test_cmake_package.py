import shutil
import subprocess
from pathlib import Path

import pyarrow.parquet
import pytest

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_an_outside_program_builds_on_the_installed_package(tmp_path):
    if not (ROOT / "build/CMakeCache.txt").exists():
        pytest.skip("there is no build folder to install from")
    run("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first")
    prefix = shutil.move(tmp_path / "first", tmp_path / "moved")
    run(
        "cmake",
        "-G",
        "Ninja",
        "-S",
        ROOT / "examples/cpp",
        "-B",
        tmp_path / "example",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run("cmake", "--build", tmp_path / "example")

    capture = ROOT / "tests/data/tcp_clean.pcap"
    assert "has 8 packets" in run(tmp_path / "example/save_flows", capture, tmp_path / "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet")["fwd_packets"].to_pylist() == [5]
    assert run(prefix / "bin/wiremill", "flows", capture, cwd=tmp_path).startswith("src_ip,")
    assert str(ROOT) not in run("ldd", prefix / "bin/wiremill")
