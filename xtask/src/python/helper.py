"""Answers xtask's questions about the Python that runs it, as one line of JSON."""

from __future__ import annotations

import hashlib
import importlib
import json
import os
import platform
import re
import sys
import sysconfig
import traceback
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any

ANSWER_MARK = "xtask-answer:"
TARGET_FILE = re.compile(r"fbgemm_gpu/docs/target\.\w+\.json\.py")


def normalised(name: str | None) -> str:
    return re.sub(r"[-_.]+", "-", name or "").lower()


def torch_build() -> dict[str, Any] | None:
    """Reads torch's version file, since importing torch takes seconds."""
    for entry in sys.path:
        file = Path(entry, "torch", "version.py")
        if file.is_file():
            names: dict[str, Any] = {}
            exec(file.read_text(encoding="utf-8"), names)
            return {
                "version": names["__version__"],
                "cuda": names.get("cuda"),
                "hip": names.get("hip"),
            }
    return None


def owners(site: str) -> list[dict[str, Any]]:
    """The distributions in `site` that have files in fbgemm_gpu/, or are named after it."""
    found = []
    for info in sorted(Path(site).glob("*.*-info")):
        record = info / "RECORD"
        listed = record.read_text(encoding="utf-8", errors="replace") if record.is_file() else ""
        if not normalised(info.name).startswith("fbgemm-gpu") and "\nfbgemm_gpu/" not in "\n" + listed:
            continue
        distribution = metadata.Distribution.at(info)
        files = [line.rsplit(",", 2)[0].strip('"') for line in listed.splitlines()]
        targets = sorted(file for file in files if TARGET_FILE.fullmatch(file) and Path(site, file).is_file())
        found.append(
            {
                **identity(distribution.metadata, [Path(site, file).read_bytes() for file in targets]),
                "files": [info.name, *files],
            }
        )
    return found


def identity(fields: Any, target_files: list[bytes]) -> dict[str, Any]:
    built_as = json.loads(target_files[0]) if target_files else {}
    return {
        "name": normalised(fields["Name"]),
        "version": fields["Version"] or "",
        "requires": fields.get_all("Requires-Dist") or [],
        "target": built_as.get("target"),
        "variant": built_as.get("variant"),
    }


def describe() -> dict[str, Any]:
    site = sysconfig.get_path("platlib")
    return {
        "version": platform.python_version(),
        "machine": platform.machine(),
        "glibc": platform.libc_ver()[1],
        "abi_flags": sys.abiflags,
        "site": site,
        "torch": torch_build(),
        "distributions": {
            normalised(parts[0]): parts[1]
            for entry in reversed(sys.path)
            for info in Path(entry).glob("*.*-info")
            if len(parts := info.stem.split("-")) > 1
        },
    }


def wheel(path: str) -> dict[str, Any]:
    import base64
    import csv
    from email.parser import BytesParser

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
        fields = BytesParser().parsebytes(archive.read(records[0].replace("RECORD", "METADATA")))
        targets = [archive.read(name) for name in sorted(names) if TARGET_FILE.fullmatch(name)]
    with open(path, "rb") as file:
        return {**identity(fields, targets), "files": names, "sha256": hash_of(file, "sha256").hexdigest()}


def hash_of(file: Any, algorithm: str) -> Any:
    digest = hashlib.new(algorithm)
    while block := file.read(1 << 20):
        digest.update(block)
    return digest


def run_operator(torch: Any, target: str, device: str) -> str | None:
    """Runs native code, and returns the operator's name if it could."""
    if target == "default":
        lengths = torch.tensor([1, 2, 3], device=device)
        offsets = torch.ops.fbgemm.asynchronous_complete_cumsum(lengths).tolist()
        if offsets != [0, 1, 3, 6]:
            raise RuntimeError(f"asynchronous_complete_cumsum gave {offsets}, not [0, 1, 3, 6]")
        return "asynchronous_complete_cumsum"
    if target == "genai" and device != "cpu":
        quantized = torch.ops.fbgemm.per_tensor_quantize_i8(torch.ones(16, dtype=torch.bfloat16, device=device), 1.0)
        if not quantized.cpu().any():
            raise RuntimeError("per_tensor_quantize_i8 turned ones into zeros")
        return "per_tensor_quantize_i8"
    return None


def verify(target: str, variant: str) -> dict[str, Any]:
    """`target` and `variant` stand in for releases that do not state their own."""
    torch = importlib.import_module("torch")
    importlib.import_module("torch.distributed")
    fbgemm = importlib.import_module("fbgemm_gpu")
    target = getattr(fbgemm, "__target__", target)
    variant = getattr(fbgemm, "__variant__", variant)
    if target == "INTERNAL":
        raise RuntimeError("fbgemm_gpu does not know its own target, so it loaded no library")
    home = Path(fbgemm.__path__[0])

    subpackages = ["config", "docs", "quantize", "tbe.cache"] + {
        "default": ["split_embedding_codegen_lookup_invokers", "tbe.ssd", "tbe.utils"],
        "genai": ["experimental.gen_ai"],
        "hstu": ["experimental.hstu"],
    }.get(target, [])
    for name in subpackages:
        # Releases that do not state their target predate some of these.
        if hasattr(fbgemm, "__target__") or home.joinpath(*name.split(".")).exists():
            importlib.import_module(f"fbgemm_gpu.{name}")

    has_gpu = variant in ("cuda", "rocm") and bool(torch.cuda.is_available())
    registered = {
        "default": ["asynchronous_inclusive_cumsum", "split_embedding_codegen_lookup_sgd_function_pt2"],
        "genai": ["nccl_init", "gqa_attn_splitk", "rope_qkv_decoding"] if variant == "cuda" else [],
    }
    operator = None
    if variant != "docs":
        for name in registered.get(target, []) if hasattr(fbgemm, "__target__") else []:
            getattr(torch.ops.fbgemm, name)
        operator = run_operator(torch, target, "cuda" if has_gpu else "cpu")
    return {
        "version": fbgemm.__version__,
        "target": target,
        "variant": variant,
        "torch": str(torch.__version__),
        "home": os.path.realpath(home),
        "operator": operator,
        "has_gpu": has_gpu,
    }


def main() -> None:
    questions: dict[str, Any] = {"describe": describe, "owners": owners, "wheel": wheel, "verify": verify}
    try:
        answer = {"Ok": questions[sys.argv[1]](*sys.argv[2:])}
    except Exception as error:
        traceback.print_exc()
        # torch wraps the loader's error, which is the one that explains anything.
        cause = error.__cause__ or error
        answer = {"Err": f"{type(cause).__name__}: {cause}"}
    print(f"\n{ANSWER_MARK}{json.dumps(answer)}", flush=True)


if __name__ == "__main__":
    main()
