"""Prints the problems of one of rocFFT's suites as JSON.

Arguments: its scripts/perf or a zip of that, FILE, NAME, and the most problems to print.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import itertools
import json
import runpy
import sys
import types
import zipfile
from pathlib import Path
from typing import Any


def token(problem: Any) -> str:
    kind = "real" if problem.real else "complex"
    direction = "forward" if problem.direction == -1 else "inverse"
    words = [kind, direction, "len", *listed(problem.length), problem.precision]
    words += ["ip" if problem.inplace else "op", "batch", problem.nbatch]
    istride, ostride, idist, odist = (getattr(problem, name, 0) for name in ("istride", "ostride", "idist", "odist"))
    if istride or ostride or idist or odist:
        itype, otype = ("R", "HI")[:: -problem.direction] if problem.real else ("CI", "CI")
        words += ["istride", *listed(istride), itype, "ostride", *listed(ostride), otype]
        words += ["idist", idist, "odist", odist, "ioffset_0_0_ooffset_0_0"]
    return "_".join(map(str, words))


def listed(sizes: Any) -> list[Any]:
    if hasattr(sizes, "__iter__"):
        return list(sizes)
    return [sizes] if sizes else []


def import_perflib(directory: Path) -> None:
    """Without its __init__.py, which needs the libraries of the reports: pandas, SciPy and more."""
    package = types.ModuleType("perflib")
    package.__path__ = [str(directory / "perflib")]
    sys.modules["perflib"] = package
    sys.path.insert(0, str(directory))
    if not (directory / "perflib/specs.py").exists():
        return
    specs: Any = importlib.import_module("perflib.specs")
    describe = specs.get_machine_specs

    def describe_gpu(device: int, *arguments: Any) -> Any:
        """Suites ask only for the GPU's id, and the host's part reads files that many containers lack."""
        try:
            return describe(device, *arguments)
        except OSError:
            return types.SimpleNamespace(gpuid=None)

    specs.get_machine_specs = describe_gpu


def is_suite(value: Any) -> bool:
    if not inspect.isfunction(value):
        return False
    return all(parameter.default is not parameter.empty for parameter in inspect.signature(value).parameters.values())


def load(directory: Path, file: str, name: str, most: int) -> dict[str, Any]:
    if directory.is_file():
        with zipfile.ZipFile(directory) as archive:
            directory = directory.with_suffix("")
            archive.extractall(directory)
    import_perflib(directory)
    defined = runpy.run_path(str(directory / file))
    suites = {key: value for key, value in defined.items() if is_suite(value)}
    chosen = suites.get(name) or next((value for key, value in suites.items() if key.lower() == name.lower()), None)
    if chosen is None:
        return {"known": sorted(suites)}
    return {
        "problems": [
            {"token": token(it), "tag": it.tag, "meta": {str(key): str(value) for key, value in it.meta.items()}}
            for it in itertools.islice(chosen(), most)
        ]
    }


def main() -> None:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            answer = load(Path(sys.argv[1]), sys.argv[2], sys.argv[3], int(sys.argv[4]))
    except ModuleNotFoundError as error:
        answer = {"missing": error.name}
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
