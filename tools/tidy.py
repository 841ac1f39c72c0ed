"""Runs clang-tidy on every C++ and CUDA file of a build, on all cores."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLANG_TIDY = Path(sys.executable).with_name("clang-tidy")
ROOT = Path(__file__).resolve().parents[1]


def cuda_flags(command: str) -> list[str]:
    """Clang's flags for a file that the build gives to nvcc, whose own flags clang does not take."""
    nvcc, *arguments = command.split()
    toolkit = Path(nvcc).resolve().parents[1]
    return [
        *["-xcuda", "--cuda-host-only", "-std=c++20", f"--cuda-path={toolkit}", "-Wno-unknown-cuda-version"],
        *["-isystem", f"{toolkit}/include", "-isystem", f"{toolkit}/include/cccl"],
        *[argument for argument in arguments if argument.startswith(("-I", "-D"))],
    ]


def check(build: Path, entry: dict[str, str]) -> bool:
    file = entry["file"]
    flags = ["--", *cuda_flags(entry["command"])] if file.endswith(".cu") else ["-p", str(build)]
    own_headers = f"--header-filter=^{ROOT}/(bench|cli|examples|include|python|src|tests|tools)/"
    done = subprocess.run(
        [CLANG_TIDY, "--quiet", own_headers, file, *flags], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    build = Path(sys.argv[1])
    entries = json.loads((build / "compile_commands.json").read_text())
    own = [entry for entry in entries if "site-packages" not in entry["file"]]
    chosen = [entry for entry in own if any(part in entry["file"] for part in sys.argv[2:] or [""])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = sum(pool.map(lambda entry: check(build, entry), chosen))
    print(f"clang-tidy: {passed} of {len(chosen)} files are clean")
    return int(passed != len(chosen))


if __name__ == "__main__":
    sys.exit(main())
