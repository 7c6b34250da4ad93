"""Names the system packages that the full tests lack: Chromium, and OpenGL for the video and for Genesis."""

import ctypes
import shutil
import sys

PACKAGES = {"libGL.so.1": "libgl1", "libEGL.so.1": "libegl1", "libEGL_mesa.so.0": "libegl-mesa0"}
PACKAGES["libXrender.so.1"] = "libxrender1"  # for Genesis


def loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def main() -> None:
    missing = [package for library, package in PACKAGES.items() if not loads(library)]
    if "libegl-mesa0" in missing and loads("libEGL_nvidia.so.0"):  # either can stand behind libEGL
        missing.remove("libegl-mesa0")
    missing += [] if shutil.which("chromium") else ["chromium"]
    if missing and sys.platform == "linux":
        sys.exit(f"The full tests lack system packages. On Debian or Ubuntu: apt-get install {' '.join(missing)}")


if __name__ == "__main__":
    main()
