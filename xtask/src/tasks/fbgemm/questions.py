"""Questions about FBGEMM, for an environment's Python. python/answer.py calls one function."""

from __future__ import annotations

import ctypes
import importlib
import json
import os
import re
import zipfile
from email.parser import BytesParser
from importlib import metadata
from pathlib import Path
from typing import Any

DISTRIBUTION_NAME = re.compile(r"fbgemm[-_.]+gpu", re.IGNORECASE)
TARGET_FILE = re.compile(r"fbgemm_gpu/docs/target\.\w+\.json\.py")


def owners(site: str) -> list[dict[str, Any]]:
    """Lists the distributions in `site` that have files in fbgemm_gpu/, or are named after it."""
    found = []
    for info in sorted(Path(site).glob("*.*-info")):
        record = info / "RECORD"
        listed = record.read_text(encoding="utf-8", errors="replace") if record.is_file() else ""
        if not DISTRIBUTION_NAME.match(info.name) and "\nfbgemm_gpu/" not in "\n" + listed:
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
        "name": re.sub(r"[-_.]+", "-", fields["Name"] or "").lower(),
        "version": fields["Version"] or "",
        "requires": fields.get_all("Requires-Dist") or [],
        "target": built_as.get("target"),
        "variant": built_as.get("variant"),
    }


def package_in_wheel(path: str) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        described = [name for name in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        if not described:
            raise ValueError("it has no METADATA")
        fields = BytesParser().parsebytes(archive.read(described[0]))
        targets = [archive.read(name) for name in sorted(names) if TARGET_FILE.fullmatch(name)]
    return {**identity(fields, targets), "files": names}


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


def import_fbgemm(must_load: bool) -> Any:
    """Releases up to 1.0 print the loader's error and go on, so it is caught where it arises."""
    errors = []
    load: Any = ctypes.CDLL.__init__

    def watch(self: Any, name: Any, *more: Any, **named: Any) -> None:
        try:
            load(self, name, *more, **named)
        except OSError as error:
            # FBGEMM also tries libraries that only Meta's own builds have.
            if "/fbgemm_gpu/" in str(name) and os.path.exists(name):
                errors.append(error)
            raise

    setattr(ctypes.CDLL, "__init__", watch)  # noqa: B010
    try:
        fbgemm = importlib.import_module("fbgemm_gpu")
    finally:
        if errors and must_load:
            raise errors[0]
    return fbgemm


def demangle(symbol: str) -> str:
    function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    function.restype = ctypes.c_char_p
    return str((function(symbol.encode(), None, None, None) or symbol.encode()).decode())


def sees_gpu() -> bool:
    return bool(importlib.import_module("torch").cuda.is_available())


def verify(target: str, variant: str) -> dict[str, Any]:
    """`target` and `variant` stand in for releases that do not state their own."""
    torch = importlib.import_module("torch")
    importlib.import_module("torch.distributed")
    fbgemm = import_fbgemm(must_load=variant != "docs")
    target = getattr(fbgemm, "__target__", target)
    variant = getattr(fbgemm, "__variant__", variant)
    # GenAI 1.2.0 is from before there were targets.
    if variant == "genai":
        target, variant = "genai", "cuda"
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

    has_gpu = variant in ("cuda", "rocm") and sees_gpu()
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
        "gpu": str(torch.cuda.get_device_name(0)) if has_gpu else None,
    }
