"""Runs the examples, and every `sh` and `python` block of the README and the manual."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SNIPPETS = [
    pytest.param(language, code, id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, (language, code) in enumerate(
        re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.M | re.S)
    )
]


@pytest.mark.parametrize(("language", "code"), SNIPPETS)
def test_a_snippet_runs(language, code, flows, sample, generate, tmp_path):
    for module in re.findall(r"^import (\w+)", code, re.M):
        pytest.importorskip(module)
    (tmp_path / "day.pcap").symlink_to(sample)
    (tmp_path / "captures").mkdir()
    (tmp_path / "captures/monday.pcap").symlink_to(generate("everyday", "--bytes=1e6"))
    path = f"{flows.line()[0].parent}:{os.environ['PATH']}"
    line = ["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]
    done = subprocess.run(
        [*line, "-c", code], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_the_classifier_learns(generate):
    pytest.importorskip("sklearn")
    captures = [generate("everyday", "--bytes=2e6", "--snap=64", f"--seed={seed}") for seed in (1, 2)]
    printed = subprocess.check_output(
        [sys.executable, ROOT / "examples/python/classify.py", *captures], text=True
    )
    assert "dns" in printed
    assert float(printed.split("accuracy: ")[1]) > 0.9
