"""Serves the dashboard's page and its files, which hold no data and need no key."""

import secrets
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.gzip import GZipMiddleware

STATIC = Path(__file__).parents[1] / "static"
NONCE_MARK = "STYLE_NONCE"  # as in dashboard/vite.config.ts
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; connect-src 'self'; "
    "img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def add_dashboard(app: FastAPI) -> None:
    app.mount("/assets", GZipMiddleware(StaticFiles(directory=STATIC / "assets"), compresslevel=1))

    @app.get("/", include_in_schema=False)
    def page() -> HTMLResponse:
        nonce = secrets.token_urlsafe()
        headers = {
            "Content-Security-Policy": POLICY.format(nonce=nonce),
            "Cache-Control": "no-store",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
        }
        html = (STATIC / "index.html").read_text("utf-8")
        return HTMLResponse(html.replace(NONCE_MARK, nonce), headers=headers)
