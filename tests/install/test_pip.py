"""Installs the package as users do. Each case builds everything, so they wait for WIREMILL_TEST_PIP."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RUNTIMES = ("libc.so", "libm.so", "libdl.so", "librt.so", "libpthread.so", "libstdc++.so", "libgcc_s.so")
# One GPU architecture and no optimisation keep the builds short.
QUICK = {"CUDAARCHS": "90-real", "CMAKE_ARGS": "-DCMAKE_CXX_FLAGS_RELEASE=-O0"}

pytestmark = pytest.mark.skipif("WIREMILL_TEST_PIP" not in os.environ, reason="WIREMILL_TEST_PIP is not set")


def run(*command, status=0, more_environment=None, **options):
    environment = os.environ | QUICK | (more_environment or {})
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment, **options
    )
    assert done.returncode == status, done.stdout
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A repository that holds the checkout's files as they are now."""
    copy = tmp_path / "source"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--message=Test"]):
        run(*git, *step)
    return copy


@pytest.fixture
def prefix(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv"


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_install_works_without_its_source(tmp_path, source, prefix, sample, kind):
    if kind == "git":
        wanted = [f"git+file://{source}"]
    else:
        run(sys.executable, "-m", "build", f"--{kind}", "--outdir", tmp_path / "dist", source)
        wanted = list((tmp_path / "dist").iterdir())
    oldest_pyarrow = ["pyarrow==18.*"] if kind == "wheel" and sys.version_info < (3, 14) else []
    without_cuda = {} if kind == "wheel" else {"SKBUILD_CMAKE_DEFINE": "WIREMILL_CUDA=OFF"}
    run(prefix / "bin/pip", "install", *wanted, *oldest_pyarrow, more_environment=without_cuda)
    shutil.rmtree(source)

    command = prefix / "bin/wiremill"
    assert command.read_bytes().startswith(b"\x7fELF")
    run(command, "flows", sample, "-o", "out.parquet", cwd=tmp_path)
    program = """
import sys, pyarrow.parquet, wiremill
table = wiremill.flows(sys.argv[1])
assert len(wiremill.matrix(table)) > 50 and table == pyarrow.parquet.read_table("out.parquet")
print(wiremill.__path__[0], end="")
"""
    package = Path(run(prefix / "bin/python", "-c", program, sample, cwd=tmp_path))
    assert package.is_relative_to(prefix)
    assert (package / "py.typed").exists()
    assert "class FlowOptions" in (package / "_core.pyi").read_text()
    for line in run("ldd", command, *package.glob("_core*.so")).splitlines():
        name, arrow, place = line.strip().partition(" => ")
        assert not arrow or name.startswith(RUNTIMES) or place.startswith(str(prefix)), line
    assert "arrow" not in run("ldd", *package.glob("_core*.so"))


def test_a_missing_library_is_named_with_its_apt_package(source, prefix):
    hidden = {"SKBUILD_CMAKE_DEFINE": "CMAKE_DISABLE_FIND_PACKAGE_fmt=ON;CMAKE_DISABLE_FIND_PACKAGE_ZLIB=ON"}
    log = run(prefix / "bin/pip", "install", source, status=1, more_environment=hidden)
    assert "sudo apt-get install zlib1g-dev libfmt-dev" in log
