import csv
import io
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(os.environ.get("WIREMILL_BIN", ROOT / "build/bin"))


class Command:
    """A command of `wiremill`, run in a test's own folder."""

    def __init__(self, name, folder):
        self.name = name
        self.folder = folder

    def line(self, *arguments):
        return [BIN / "wiremill", self.name, *map(str, arguments)]

    def run(self, *arguments, status=0, **options):
        done = subprocess.run(
            self.line(*arguments), cwd=self.folder, capture_output=True, timeout=60, **options
        )
        done.stderr = done.stderr.decode(errors="replace")
        assert done.returncode == status, done.stderr
        return done

    def rows_and_stats(self, *arguments, **options):
        text = self.run(*arguments, "--stats", ".stats", **options).stdout.decode()
        return list(csv.DictReader(io.StringIO(text))), json.loads((self.folder / ".stats").read_text())


@pytest.fixture
def flows(tmp_path):
    return Command("flows", tmp_path)


@pytest.fixture
def scan(tmp_path):
    return Command("scan", tmp_path)


@pytest.fixture
def cluster(tmp_path):
    return Command("cluster", tmp_path)


@pytest.fixture
def quantiles(tmp_path):
    return Command("quantiles", tmp_path)


@pytest.fixture(scope="session")
def generator():
    return BIN / "wiremill-traffic"


@pytest.fixture(scope="session")
def generate(generator, tmp_path_factory):
    def make(*arguments):
        path = tmp_path_factory.mktemp("traffic") / "traffic.pcap"
        subprocess.run([generator, *arguments, path], check=True, capture_output=True)
        return path

    return make


@pytest.fixture(scope="session")
def sample(generate):
    return generate("everyday", "--bytes=3e6", "--rate=20")


@pytest.fixture(scope="session")
def gpu_problem(sample):
    """Why there is no GPU to test, or None."""
    done = subprocess.run(Command("flows", None).line(sample, "--device=gpu"), capture_output=True, text=True)
    return done.stderr.strip() if "no usable GPU" in done.stderr else None


@pytest.fixture(params=["cpu", "gpu"])
def device(request, gpu_problem):
    if request.param == "gpu" and gpu_problem:
        pytest.skip(gpu_problem)
    return request.param


@pytest.fixture(scope="session")
def corpus():
    if "WIREMILL_CORPUS" not in os.environ:
        pytest.skip("WIREMILL_CORPUS does not name a folder of real captures")
    return Path(os.environ["WIREMILL_CORPUS"])
