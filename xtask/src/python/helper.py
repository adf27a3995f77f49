"""Questions about the Python that runs this file. answer.py calls one function, and prints its result."""

from __future__ import annotations

import hashlib
import importlib
import platform
import re
import sys
import sysconfig
from pathlib import Path
from typing import Any


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def version_file(package: str) -> dict[str, str] | None:
    """Reads a package's version.py, since importing a large package takes seconds."""
    for entry in sys.path:
        file = Path(entry, package, "version.py")
        if file.is_file():
            names: dict[str, Any] = {}
            exec(file.read_text(encoding="utf-8"), names)
            return {name: value for name, value in names.items() if isinstance(value, str)}
    return None


def site_packages() -> str:
    return sysconfig.get_path("platlib")


def describe(package: str) -> dict[str, Any]:
    return {
        "version": platform.python_version(),
        "is_free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "machine": platform.machine(),
        "glibc": platform.libc_ver()[1],
        "site": site_packages(),
        "version_file": version_file(package),
        "distributions": {
            normalised(parts[0]): parts[1]
            for entry in reversed(sys.path)
            for info in Path(entry).glob("*.*-info")
            if len(parts := info.stem.split("-")) > 1
        },
    }


def check_wheel(path: str) -> str:
    """Compares each file of a wheel with its RECORD, and returns the wheel's SHA-256."""
    import base64
    import csv
    import zipfile

    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        records = [name for name in names if re.fullmatch(r"[^/]+\.dist-info/RECORD", name)]
        if not records:
            raise ValueError("it has no RECORD")
        for name, digest, _ in filter(None, csv.reader(archive.read(records[0]).decode().splitlines())):
            if digest:
                algorithm, expected = digest.split("=", 1)
                with archive.open(name) as member:
                    actual = base64.urlsafe_b64encode(hash_of(member, algorithm).digest())
                if actual.decode().rstrip("=") != expected.rstrip("="):
                    raise ValueError(f"{name} differs from its RECORD")
    with open(path, "rb") as file:
        return str(hash_of(file, "sha256").hexdigest())


def hash_of(file: Any, algorithm: str) -> Any:
    digest = hashlib.new(algorithm)
    while block := file.read(1 << 20):
        digest.update(block)
    return digest


def pip_settings(*files: str) -> list[tuple[str, str]]:
    """Reads the settings for `pip install` from pip's files. A later pair outranks an earlier one."""
    import configparser

    parsers = []
    for file in files:
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(Path(file).read_text(encoding="utf-8-sig", errors="replace"), source=file)
        parsers.append(parser)
    return [
        pair
        for section in ("global", "install")
        for parser in parsers
        if parser.has_section(section)
        for pair in parser.items(section)
    ]


def import_packaging(module: str) -> Any:
    """Imports a module of `packaging` from the environment, its pip or ensurepip's, or returns `None`."""
    bundles = [sysconfig.get_config_var("WHEEL_PKG_DIR"), Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")]
    wheels = [str(wheel) for bundle in bundles if bundle for wheel in Path(bundle).glob("pip-*.whl")]
    # Older releases would not know this Python's tags: manylinux_2_28, or the free-threaded ABI.
    oldest = 24 if sysconfig.get_config_var("Py_GIL_DISABLED") else 21
    installed = sys.path
    # The wheel's pip must not be taken for an installed one afterwards.
    sys.path = installed + wheels
    try:
        for package in ("packaging", "pip._vendor.packaging"):
            try:
                if int(importlib.import_module(package).__version__.split(".")[0]) >= oldest:
                    return importlib.import_module(f"{package}.{module}")
            except (ImportError, AttributeError, SyntaxError):
                # The library is missing, or an interrupted install left half of it.
                continue
        return None
    finally:
        sys.path = installed


def unmet_requirements(*lines: str) -> list[str]:
    """Leaves out the requirements that are known to be met, or not to apply here."""
    from importlib import metadata

    requirements = import_packaging("requirements")
    if requirements is None:
        return list(lines)

    def is_met(line: str) -> bool:
        try:
            requirement = requirements.Requirement(line)
            if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
                return True
            # A version says nothing of where a package came from, or of what its extras need.
            if requirement.url or requirement.extras:
                return False
            version = metadata.version(requirement.name)
            return bool(version and requirement.specifier.contains(version, prereleases=True))
        except (metadata.PackageNotFoundError, ValueError):
            return False

    return [line for line in lines if not is_met(line)]


def absent_or_too_old(*lines: str) -> list[str]:
    """Without `packaging`, any version of a package counts as good."""
    from importlib import metadata

    requirements, specifiers = import_packaging("requirements"), import_packaging("specifiers")

    def is_good(line: str) -> bool:
        try:
            version = metadata.version(re.split(r"[^\w.-]", line)[0])
            if requirements is None or specifiers is None:
                return bool(version)
            bounds = [it for it in requirements.Requirement(line).specifier if it.operator[0] in "=~>"]
            floors = [(">" if it.operator == ">" else ">=") + it.version.rstrip(".*").split("+")[0] for it in bounds]
            return bool(version and specifiers.SpecifierSet(",".join(floors)).contains(version, prereleases=True))
        except (metadata.PackageNotFoundError, ValueError):
            return False

    return [line for line in unmet_requirements(*lines) if not is_good(line)]


def tag_fit(compressed_tags: str) -> str:
    """Says whether a wheel with tags such as `cp312-cp312-linux_x86_64` can be installed here."""
    tags = import_packaging("tags")
    if tags is None:
        return "unknown"
    try:
        offered = tags.parse_tag(compressed_tags)
    except ValueError:
        return "malformed"
    supported = set(tags.sys_tags())
    if offered & supported:
        return "fits"
    pythons = {(tag.interpreter, tag.abi) for tag in supported}
    return "other_platform" if any((tag.interpreter, tag.abi) in pythons for tag in offered) else "other_python"


def is_same_version(first: str, second: str) -> bool:
    """Says whether two spellings, such as 2026.01.05 and 2026.1.5, are known to mean one version."""
    version = import_packaging("version")
    try:
        return version is not None and bool(version.Version(first) == version.Version(second))
    except ValueError:
        return False
