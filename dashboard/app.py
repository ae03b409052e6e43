"""The dashboard's web application."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException as AnyHTTPException
from starlette.middleware.gzip import GZipMiddleware

from spallwatch.dashboard import (
    api,
    commands,
    evidence_page,
    ingest,
    limits,
    machines,
    outcomes,
    pages,
    worklist,
)
from spallwatch.dashboard.access import COOKIE, Access, Guard, is_loopback
from spallwatch.dashboard.addresses import IgnoreUnknown, retry_without_unknown
from spallwatch.dashboard.glossary import explain_fields
from spallwatch.dashboard.page import PLOTLY, STATIC, plotly_script
from spallwatch.dashboard.plant import Plant
from spallwatch.dashboard.sessions import SESSION_S
from spallwatch.errors import BadInput, Refused, SpallwatchError
from spallwatch.settings import Settings

MAX_BODY_BYTES = 32 * 1024  # the longest cause fits, also with every character escaped
_SWAGGER = Path(str(distribution("fastapi-offline").locate_file("fastapi_offline/static")))
_FILES = {file.name: file for file in (*STATIC.iterdir(), PLOTLY, *_SWAGGER.glob("swagger-ui*"))}
_DESCRIPTION = """The fleet, its assets' history and its alert cases.

Times are ISO 8601 with a zone. An error is `{"detail": "..."}`. A command is answered with 202
once Kafka has it, and `done` says whether it has taken effect yet."""


class _Described(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return explain_fields(super().openapi())


def create_app(settings: Settings) -> FastAPI:
    access, plant = Access(settings), Plant(settings)
    intake = ingest.Ingest(plant)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with plant.running(), closing(intake):
            yield

    app = _Described(
        title="Spallwatch",
        version=version("spallwatch"),
        description=_DESCRIPTION,
        docs_url=None,  # FastAPI's own pages load their scripts from the internet.
        redoc_url=None,
        lifespan=lifespan,
        responses=api.problem(422, "A value is wrong."),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.plant, app.state.has_token = plant, access.token is not None
    app.state.ingest = intake
    stamps = [(name, file.stat().st_mtime_ns) for name, file in sorted(_FILES.items())]
    app.state.version = hashlib.sha256(str(stamps).encode()).hexdigest()[:8]
    # The Guard checks the token; this only declares it in the OpenAPI description.
    declared = [Depends(HTTPBearer(auto_error=False))] if access.token else []
    app.include_router(api.router, dependencies=declared)
    app.include_router(limits.router, dependencies=declared)
    app.include_router(commands.router, dependencies=declared)
    app.include_router(outcomes.router, dependencies=declared)
    app.include_router(ingest.router, dependencies=declared)
    app.include_router(pages.router)
    app.include_router(evidence_page.router)
    app.include_router(machines.router, dependencies=declared)
    app.include_router(worklist.router, dependencies=declared)

    @app.get("/static/{name}", include_in_schema=False)
    async def static(name: str) -> Response:
        if name not in _FILES:
            raise HTTPException(404)
        kept = {"Cache-Control": "max-age=31536000, immutable"}
        if name == PLOTLY.name:
            return Response(plotly_script(), headers=kept, media_type="text/javascript")
        return FileResponse(_FILES[name], headers=kept)

    @app.get("/healthz", include_in_schema=False)
    async def healthz() -> dict[str, bool]:
        return {"serving": True}

    @app.post("/session", include_in_schema=False, status_code=204)
    def sign_in(
        request: Request, response: Response, token: Annotated[str, Body(embed=True)]
    ) -> None:
        if not access.is_token(token):
            raise HTTPException(401, "That is not the token.")
        secure = request.headers.get("origin", "").startswith("https:")
        cookie = access.sessions.begin()
        response.set_cookie(COOKIE, cookie, SESSION_S, secure=secure, httponly=True)

    @app.delete("/session", include_in_schema=False, status_code=204)
    def sign_out(request: Request, response: Response) -> None:
        if cookie := request.cookies.get(COOKIE):
            access.sessions.end(cookie)
        response.delete_cookie(COOKIE)

    for kind in (AnyHTTPException, RequestValidationError, SpallwatchError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(IgnoreUnknown)
    if not is_loopback(settings.dashboard_host):  # On loopback it would only cost time.
        app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(ingest.BodyLimits, others=MAX_BODY_BYTES)
    app.add_middleware(Guard, access=access, refuse=_explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    """Any expected error, as a page for a browser and as JSON for everyone else."""
    headers: Any = None
    if isinstance(error, AnyHTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        retry_without_unknown(request, error)
        status = 422
        detail = "; ".join(f"{wrong['loc'][-1]!s:.60}: {wrong['msg']}" for wrong in error.errors())
    else:
        status = 409 if isinstance(error, Refused) else 422 if isinstance(error, BadInput) else 503
        detail = str(error)
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": detail}, status, headers)
    page = "sign-in.html" if status == 401 else "problem.html"
    return pages.render(request, page, status, code=status, detail=detail)
