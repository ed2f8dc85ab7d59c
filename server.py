"""What `earwire app` serves: `app.py`, with the browser told where the server is.

Left to guess, a browser that opens a deep link first tries addresses below that page, and fails.
"""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_ROOT = Path(__file__).parent
_PAGES = {f"/{page.stem}" for page in _ROOT.glob("pages/*.py")}
_HINT = "<head><script>window.__streamlit={BACKEND_BASE_URL:new URL('.',location).href}</script>"
_INDEX = (Path(st.__file__).parent / "static" / "index.html").read_text("utf-8")


class DeepLinks:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] in _PAGES:
            page = HTMLResponse(
                _INDEX.replace("<head>", _HINT), headers={"Cache-Control": "no-cache"}
            )
            await page(scope, receive, send)
        else:
            await self._app(scope, receive, send)


app = st.App(_ROOT / "app.py", middleware=[Middleware(DeepLinks)])
