"""Starting the app."""

import os
import socket
import sys

from earwire.errors import EarwireError
from earwire.home import app_root


def serve(port: int | None = None) -> None:
    """Become Streamlit, which reads the `.streamlit/config.toml` that lies beside `app.py`."""
    command = [sys.executable, "-m", "streamlit", "run", str(app_root() / "app.py")]
    if port is not None:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except (OSError, OverflowError):
            raise EarwireError(f"Port {port} is in use or not allowed. Choose another.") from None
        command += ["--server.port", str(port)]
    os.execv(sys.executable, command)
