"""Run a command in this checkout's pinned environment, setting it up first if need be.

    python3 dev.py rlm serve
    python3 dev.py pytest

Needs only Python and pip. Everything goes into .tools/ and .venv/.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
TOOLS = ROOT / ".tools"
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
SEPARATE_TOOLS = ("ministack", "sam")


def find_uv() -> str:
    def find() -> str | None:
        return shutil.which("uv", path=TOOLS / "bin") or shutil.which("uv")

    if not find():
        # --target works even where the system's Python refuses installs.
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(TOOLS), "uv"]
        subprocess.run(pip, check=True, stdout=sys.stderr)
    return find() or sys.exit("Could not install uv. Install it (pip install uv) and run this again.")


def set_up(venv: Path, pins: str, *, with_project: bool = False) -> None:
    pins_file = ROOT / "requirements" / f"{pins}.txt"
    wanted = hashlib.sha256(pins_file.read_bytes() + bytes(ROOT)).hexdigest()
    stamp = venv / "pins.sha256"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Setting up {venv.relative_to(ROOT)} ...", file=sys.stderr)
    uv = find_uv()
    install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", str(venv)]
    if not (venv / "pyvenv.cfg").exists():
        subprocess.run([uv, "venv", "--quiet", "--python", ">=3.11,<3.15", str(venv)], check=True)
    subprocess.run([*install, "--require-hashes", "-r", str(pins_file)], check=True)
    if with_project:
        subprocess.run([*install, "--no-deps", "--editable", str(ROOT)], check=True)
    stamp.write_text(wanted)


def tool(name: str) -> Path:
    """The path of a program in SEPARATE_TOOLS, installed on first use."""
    set_up(TOOLS / name, name)
    return TOOLS / name / SCRIPTS / name


def main(command: list[str]) -> int:
    if not command:
        sys.exit(__doc__)
    set_up(VENV, "dev", with_project=True)
    if command[0] in SEPARATE_TOOLS:
        command[0] = str(tool(command[0]))
    os.environ["PATH"] = os.pathsep.join([str(VENV / SCRIPTS), os.environ["PATH"], str(TOOLS / "bin")])
    os.environ["VIRTUAL_ENV"] = str(VENV)
    program = shutil.which(command[0]) or sys.exit(f"No command named {command[0]!r}. Try rlm or pytest.")
    if os.name != "nt":
        os.execv(program, [program, *command[1:]])
    return subprocess.call([program, *command[1:]])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
