"""What is installed, and how its parts depend on each other."""

import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
ORDER = [
    "data",
    "datasets",
    "evaluation",
    "layers",
    "pretrained",
    "training",
    "features",
    "models",
    "recipe",
    "graph",
    "validation",
    "auto",
    "zoo",
    "report",
    "serving",
    "runs",
    "cli",
]


def test_imports_point_one_way():
    wrong = []
    for rank, package in enumerate(ORDER):
        for path in (ROOT / "bbtf" / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom):
                    names = [f"{node.module}.{alias.name}" for alias in node.names]
                    later = [
                        name for name in names if name.startswith("bbtf.") and name.split(".")[1] in ORDER[rank + 1 :]
                    ]
                    wrong += [f"{path.relative_to(ROOT)}: {name}" for name in later]
    assert wrong == []


def test_the_wheel_holds_every_file_and_the_command(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "bbtf", source / "bbtf", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {path.relative_to(source).as_posix() for path in (source / "bbtf").rglob("*") if path.is_file()}
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        assert b"bbtf = bbtf.cli:program" in wheel.read(
            next(name for name in wheel.namelist() if "entry_points" in name)
        )
