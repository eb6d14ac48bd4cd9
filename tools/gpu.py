"""`python -m tools.gpu` runs the tests that need a CUDA GPU, then the GPU benchmark, within ten minutes."""

import subprocess
import sys
from pathlib import Path

import torch

ROOT = Path(__file__).parents[1]


def _test_files() -> list[Path]:
    """Those that can hold the mark: `sweep` puts it on ToCuda. Others may import Streamlit or a peer."""
    files = sorted(ROOT.glob("tests/**/test_*.py"))
    return [
        file for file in files if any(word in file.read_text("utf-8") for word in ("needs_cuda", "sweep("))
    ]


def _passes(minutes: int, module: str, *arguments: str | Path) -> bool:
    command = [sys.executable, "-m", module, *arguments]
    try:
        return subprocess.run(command, cwd=ROOT, timeout=60 * minutes).returncode == 0
    except subprocess.TimeoutExpired:
        print(f"\nStopped {module} after {minutes} minutes.", flush=True)
        return False


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} finds no CUDA GPU, so nothing was tested or timed.")
    tests = _passes(6, "pytest", "-q", "-m", "cuda", "--continue-on-collection-errors", *_test_files())
    benchmark = _passes(3, "benchmarks", "gpu")
    sys.exit(0 if tests and benchmark else 1)


if __name__ == "__main__":
    main()
