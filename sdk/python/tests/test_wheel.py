"""Installs the SDK as a user would, into an environment that holds nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SDK = Path(__file__).parents[1]
UV = SDK.parents[1] / ".tools/uv/bin/uv"


@pytest.mark.skipif(not UV.exists(), reason="needs the uv that `make test` installs")
@pytest.mark.timeout(900)
def test_the_installed_package_brings_its_own_engine(tmp_path):
    env = {name: value for name, value in os.environ.items() if name not in ("FOREBEAR_ENGINE", "PYTHONPATH")}

    def run(*command):
        return subprocess.run(command, env=env, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(UV, "venv", "--quiet", "--python", sys.executable, "env")
    run(UV, "pip", "install", "--quiet", "--python", "env", "--reinstall-package", "forebear", SDK)
    (tmp_path / "policy.dl").write_text('allow :- call("read", _).')
    script = """
import forebear
forebear.instrument()
with forebear.session(policy="policy.dl") as session:
    print(session.check("read").verdict, session.check("write").verdict)
"""
    assert run("env/bin/python", "-c", script) == "allow deny\n"
    assert "replay" in run("env/bin/forebear", "--help")
