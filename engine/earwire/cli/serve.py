"""Starting the app."""

import importlib.util
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from earwire import EarwireError, windows
from earwire.home import app_root
from earwire.limits import upload_megabytes


def serve(
    port: int | None = None,
    share: str | None = None,
    host: Sequence[str] = (),
    allow: Sequence[str] = (),
    data_root: Sequence[str] = (),
) -> None:
    """Open the app.

    This process becomes Streamlit, which reads the `.streamlit/config.toml` beside `app.py`.
    """
    command = [sys.executable, "-m", "streamlit", "run", str(app_root() / "server.py")]
    command += ["--server.maxUploadSize", str(upload_megabytes())]
    if port is not None:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except (OSError, OverflowError):
            raise EarwireError(
                f"Port {port} is in use or not allowed.", "Choose another."
            ) from None
        command += ["--server.port", str(port)]
    if (host and not share) or ((allow or data_root) and share != "sign-in"):
        raise EarwireError("--host needs --share; --allow and --data-root need --share sign-in.")
    if share == "sign-in" and not allow:
        raise EarwireError("Say who may sign in, as in --allow name@lab.example or @lab.example.")
    if share == "sign-in" and importlib.util.find_spec("authlib") is None:
        raise EarwireError("Sign-in needs Authlib.", "Run: pip install 'streamlit[auth]'")
    if share:
        os.environ["EARWIRE_SHARE"] = share
        os.environ["EARWIRE_ALLOW"] = ",".join(allow)
        os.environ["EARWIRE_DATA_ROOTS"] = os.pathsep.join(data_root)
        # An address given in the environment is kept, for a proxy on the same machine.
        command += ["--server.address", os.environ.get("STREAMLIT_SERVER_ADDRESS", "0.0.0.0")]
        command += ["--server.headless", "true"]
        for name in (*(host or [socket.gethostname(), socket.getfqdn()]), "localhost", "127.0.0.1"):
            command += ["--server.allowedHosts", name]
    _become(command)


def _become(command: list[str]) -> NoReturn:
    """What Windows has for exec splits a path at its spaces, and gives the prompt back at once."""
    if not windows.IS_WINDOWS:
        os.execv(command[0], command)
    process = subprocess.Popen(command)
    while True:
        with suppress(KeyboardInterrupt):  # Ctrl-C reaches the app too, which is given time to end
            sys.exit(process.wait())
