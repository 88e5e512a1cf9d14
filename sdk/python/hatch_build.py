"""Puts the engine, built from this checkout, into the wheel."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class EngineHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        checkout = Path(self.root).parent.parent
        if not (checkout / "cmd" / "forebear").is_dir():
            raise RuntimeError("The engine's source is missing. Build the wheel in a full checkout of Forebear.")
        go = shutil.which("go")
        if go is None:
            raise RuntimeError("Go 1.27 or later must be on PATH to build Forebear's engine: https://go.dev/dl/")

        name = "forebear" + sysconfig.get_config_var("EXE")
        self._folder = tempfile.TemporaryDirectory()
        # An editable install imports the package from the checkout, so its engine must be there too.
        editable = version == "editable"
        binary = Path(self.root, "src", "forebear", "_bin", name) if editable else Path(self._folder.name, name)
        # Stamping the revision would fail the build in a checkout that git distrusts, as one mounted in a container.
        subprocess.run(
            [go, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./cmd/forebear"],
            cwd=checkout,
            env={**os.environ, "CGO_ENABLED": "0"},
            check=True,
        )
        if not editable:
            build_data["force_include"][str(binary)] = f"forebear/_bin/{name}"
            build_data["force_include"][str(checkout / "LICENSE")] = "forebear/LICENSE"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
