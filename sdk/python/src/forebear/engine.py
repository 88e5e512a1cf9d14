"""The engine's binary, and the private engine that runs when no server is configured."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from forebear.errors import EngineError

_STOP_SECONDS = 15


def binary() -> Path:
    """Returns $FOREBEAR_ENGINE, or else the engine that was installed with this package."""
    bundled = Path(__file__).with_name("_bin") / ("forebear" + sysconfig.get_config_var("EXE"))
    path = Path(os.environ.get("FOREBEAR_ENGINE") or bundled)
    if not path.is_file():
        raise EngineError(f"there is no engine at {path}: install the package with pip, or set FOREBEAR_ENGINE")
    return path


def main() -> None:
    """The `forebear` command."""
    path = str(binary())
    if os.name == "posix":
        os.execv(path, [path, *sys.argv[1:]])
    sys.exit(subprocess.call([path, *sys.argv[1:]]))


class PrivateEngine:
    """An engine on a loopback port. It stops when its standard input closes, so it cannot outlive this process."""

    def __init__(self, data: Path | None) -> None:
        executable = str(binary())
        self._temporary = data is None
        self.folder = Path(tempfile.mkdtemp(prefix="forebear-")) if data is None else data
        command = [executable, "serve", f"--data={self.folder}", "--listen=127.0.0.1:0", "--until-stdin-closes"]
        command += ["--log-level=warn", "--temporary"] if self._temporary else ["--log-level=warn"]
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,  # Ctrl-C must not stop it before the last events are recorded.
            )
            assert self._process.stdout is not None
            self.url = self._process.stdout.readline().decode().strip()
            if not self.url:
                self.stop()
                log.seek(0)
                raise EngineError(f"the private engine did not start: {log.read().decode(errors='replace').strip()}")
        self.agent_token = self._take_token("agent.token")
        self.approver_token = self._take_token("admin.token")

    def _take_token(self, name: str) -> str:
        path = self.folder / name
        token = path.read_text().strip()
        if self._temporary:
            path.unlink()  # An agent with a shell could otherwise read the key and approve its own calls.
        return token

    def disown(self) -> None:
        """For a forked child, whose copy of the pipe would keep the engine running."""
        assert self._process.stdin is not None
        self._process.stdin.close()

    def stop(self) -> None:
        try:
            self._process.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()
        if self._temporary:
            shutil.rmtree(self.folder, ignore_errors=True)
