"""What the app allows when it serves other people. `docs/sharing.md` is the manual."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from earwire.errors import EarwireError

MODES = ("demo", "sign-in")
LOOPBACK = ("127.0.0.1", "::1", "localhost")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def mode() -> str | None:
    """None: the app has one user, who owns the machine."""
    chosen = os.environ.get("EARWIRE_SHARE") or None
    if chosen not in (None, *MODES, "container"):
        raise EarwireError(f"EARWIRE_SHARE must be demo or sign-in, not {chosen!r}.")
    return None if chosen == "container" else chosen


def is_proxied(headers: Iterable[str]) -> bool:
    return any(name.lower() in _PROXY_HEADERS for name in headers)


def require_chosen(address: str | None) -> None:
    """None is any address. In a container, the port that is published decides who can connect."""
    is_in_a_container = os.environ.get("EARWIRE_SHARE") == "container"
    if mode() is None and address not in LOOPBACK and not is_in_a_container:
        raise EarwireError(
            "Other machines can reach this app, and no way of sharing was chosen.",
            "Start it with `earwire app --share demo` or `--share sign-in`.",
        )


def allows(user: Mapping[str, Any]) -> bool:
    """By address or by `@domain`. An address that the provider calls unverified counts for none."""
    allowed = {entry.strip().lower() for entry in os.environ.get("EARWIRE_ALLOW", "").split(",")}
    name, at, domain = str(user.get("email") or "").lower().rpartition("@")
    verified = user.get("email_verified", True) in (True, "true")
    return bool(verified and name and allowed & {f"{name}@{domain}", at + domain})


def roots() -> list[Path]:
    listed = os.environ.get("EARWIRE_DATA_ROOTS", "").split(os.pathsep)
    return [Path(root).expanduser().resolve() for root in listed if root]


def _outside_the_roots() -> EarwireError:
    inside = ", ".join(map(str, roots())) or "none is configured"
    return EarwireError(f"This server reads only inside its data folders ({inside}).")


def server_path(typed: str) -> Path:
    """A folder or table that a visitor has named, if they may read it."""
    text = typed.strip().strip("\"'")
    # Merely to resolve `\\host\share`, Windows would sign in to that host.
    drive = PureWindowsPath(text).drive.casefold()
    drives = {root.drive.casefold() for root in roots()}
    if mode() is not None and drive.startswith("\\") and drive not in drives:
        raise _outside_the_roots()
    try:
        path = Path(text).expanduser().resolve()
    except (RuntimeError, ValueError, OSError):
        raise EarwireError(f"{typed!r} is not a path on this computer.") from None
    if mode() is not None and not any(path.is_relative_to(root) for root in roots()):
        raise _outside_the_roots()
    return path


def server_model(typed: str) -> str:
    """A hub id as it is; anything that names a path is held to the same roots."""
    looks_like_a_path = re.search(r"^[/~.]|[\\:]|/.*/", typed)
    return str(server_path(typed)) if looks_like_a_path or os.path.lexists(typed) else typed
