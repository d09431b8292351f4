"""Unpacks the stand-in drivers into a cache folder, leaving the system's Mesa alone."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SUITE = "bookworm"  # Debian 12, whose backports have drm-shim
_PACKAGES = [
    "mesa-drm-shim",
    "mesa-libgallium",
    "libegl-mesa0",
    "libgbm1",
    "libdrm2",
    "libdrm-amdgpu1",
    "libdrm-intel1",
    "libwayland-client0",
    "libwayland-server0",
]

# Each driver's shim, and the variable that tells the shim which chip to report.
DRIVERS = {
    "renoir": ("libamdgpu_noop_drm_shim.so", {"AMDGPU_GPU_ID": "renoir"}),  # a laptop's GPU
    "navi21": ("libamdgpu_noop_drm_shim.so", {"AMDGPU_GPU_ID": "navi21"}),  # Radeon RX 6800
    "nouveau": ("libnouveau_noop_drm_shim.so", {"NOUVEAU_CHIPSET": "162"}),  # GeForce RTX 2080 Ti
}


def environment(driver: str) -> dict[str, str]:
    """The variables with which a new process gets `driver`. The first call downloads it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "glbackend" / "drivers"
    if not folder.is_dir():
        _install(folder)
    shim, chip = DRIVERS[driver]
    return {
        "LD_LIBRARY_PATH": str(next(folder.glob("usr/lib/*/libEGL_mesa.so.0")).parent),
        "LD_PRELOAD": str(next(folder.rglob(shim))),
        "__EGL_VENDOR_LIBRARY_FILENAMES": str(folder / "vendor.json"),
        "MESA_SHADER_CACHE_DISABLE": "true",
        **chip,
    }


def _install(folder: Path) -> None:
    mirror = _mirror()
    print(f"unpacking Mesa from {SUITE}-backports into {folder}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        work = Path(name)
        (work / "lists" / "partial").mkdir(parents=True)
        (work / "sources.list").write_text(f"deb {mirror} {SUITE}-backports main\n")
        apt = [
            "apt-get",
            "-qq",
            f"-oDir::Etc::SourceList={work / 'sources.list'}",
            "-oDir::Etc::SourceParts=-",
            f"-oDir::State::Lists={work / 'lists'}",
            f"-oDir::Cache={work}",
        ]
        _run([*apt, "update"], work)
        _run([*apt, "download", *(f"{package}/{SUITE}-backports" for package in _PACKAGES)], work)
        for archive in work.glob("*.deb"):
            _run(["dpkg", "-x", str(archive), "unpacked"], work)
        vendor = {"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_mesa.so.0"}}
        (work / "unpacked" / "vendor.json").write_text(json.dumps(vendor))
        if not folder.is_dir():  # another process may have finished first
            (work / "unpacked").rename(folder)


def _mirror() -> str:
    """Where this machine's apt gets Debian's packages."""
    if shutil.which("apt-get"):
        query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Codename: {SUITE}"]
        if mirrors := _run([*query, "Origin: Debian"], Path.cwd()).split():
            return mirrors[0]
    sys.exit(f"the stand-in drivers need Debian 12 ({SUITE}), after `apt-get update`")


def _run(command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"cannot fetch the stand-in drivers: {command[0]} said\n{done.stderr}")
    return done.stdout
