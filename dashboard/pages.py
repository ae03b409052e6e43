"""The pages, and the figures that the asset's page fetches."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, time
from operator import attrgetter
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from spallwatch.api.latest import RANKS, ShownState
from spallwatch.api.names import natural
from spallwatch.api.outlook import chance_before
from spallwatch.archive.replacements import standing
from spallwatch.dashboard import queries, shapes
from spallwatch.dashboard.addresses import ignored
from spallwatch.dashboard.board import Entry
from spallwatch.dashboard.events import flags_of
from spallwatch.dashboard.figures import LOCAL
from spallwatch.dashboard.page import TEMPLATES, plotly_script
from spallwatch.dashboard.plant import Plant, ThePlant
from spallwatch.dashboard.queries import PAGING, CaseFilter, CaseQuery, FleetQuery, ListedCase
from spallwatch.dashboard.trends import MAX_EVENTS, thinned, trend_figures
from spallwatch.schemas.measurement import iso, now_us, to_us

MAX_PLACES = 30  # sites, or machines of a site, beside the list; the worst are shown
# Plotly adds a style sheet for maps, which the Content-Security-Policy forbids, unless the page
# already has an element with that sheet's id.
_UNUSED_STYLES = re.findall(r'getElementById\("([0-9a-f]{64})"', plotly_script())

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    def link(path: str = request.url.path, **changes: Any) -> str:
        """This page with some parameters changed or, by None, dropped. It starts at the top."""
        kept = dict(request.query_params) if path == request.url.path else {}
        changed = kept | dict.fromkeys(PAGING) | changes
        query = {name: value for name, value in changed.items() if value is not None}
        return f"{path}?{urlencode(query)}" if query else path

    def go(**changes: Any) -> Markup:
        """The attributes of a link that live.js follows without leaving the page."""
        return Markup('href="{}" data-go="{}"').format(link(**changes), " ".join(changes))

    page = TEMPLATES.get_template(template).render(
        {"pipeline": None, "new_cases": 0, "now": now_us()} | values,
        link=link,
        go=go,
        ignored=ignored(request),
        path=request.url.path,
        signed_in=request.app.state.has_token and status != 401,
        version=request.app.state.version,
    )
    return HTMLResponse(page, status)


def frame(plant: Plant, entries: Sequence[Entry]) -> dict[str, Any]:
    new_cases = queries.count_new_cases(entries, now_us())
    return {"pipeline": plant.pipeline.status(), "new_cases": new_cases}


@router.get("/")
def fleet(request: Request, plant: ThePlant, query: Annotated[FleetQuery, Query()]) -> Response:
    everything = plant.entries()
    filtered = query.filtered(everything, now_us())
    placed = query.placed(filtered)
    listed = query.listed(placed)
    sites = queries.grouped(filtered, lambda e: e.facts.site or "")
    machines = queries.grouped(sites.get(query.site or "", ()), lambda e: e.facts.machine or "")
    return render(
        request,
        "fleet.html",
        query=query,
        size=len(everything),
        placed=len(placed),
        counts=queries.state_counts(placed),
        sites=_places(sites, query.site),
        machines=_places(machines, query.machine) if query.site is not None else {},
        more_places=max(len(sites), len(machines) * (query.site is not None)) > MAX_PLACES,
        machine_sizes=Counter(
            (e.facts.site or "", e.facts.machine) for e in everything if e.facts.machine
        ),
        page=plant.orders.page(query, listed, attrgetter("asset")),
        **frame(plant, everything),
    )


def _places(groups: dict[str, list[Entry]], chosen: str | None) -> dict[str, Counter[ShownState]]:
    """How many assets of each place have each state as their worst. The chosen one always shows."""
    worst = {name: min(RANKS[e.states[0]] for e in entries) for name, entries in groups.items()}
    names = sorted(groups, key=lambda name: (worst[name], natural(name)))[:MAX_PLACES]
    names += [] if chosen is None or chosen in names else [chosen]
    return {name: Counter(asset.states[0] for asset in groups.get(name, ())) for name in names}


@router.get("/asset")
def asset(
    request: Request, plant: ThePlant, query: Annotated[shapes.AssetPage, Query()]
) -> Response:
    if query.case:  # The address then holds the time, so it stays true when the case has moved on.
        raised = plant.raised_at(query.name, query.case)
        wanted = {"name": query.name, "at": raised and iso(raised), "fault": query.fault}
        return RedirectResponse(f"/asset?{urlencode({k: v for k, v in wanted.items() if v})}")
    entry, events = plant.asset(query.name), plant.events(query.name)
    now, by = now_us(), query.by and to_us(datetime.combine(query.by, time(), UTC))
    return render(
        request,
        "asset.html",
        entry=entry,
        cases=queries.open_cases([entry], now),
        by=query.by,
        chance=chance_before(entry.row, now, by) if by and by > now else None,
        events=events[-MAX_EVENTS:],
        event_count=len(events),
        replacements=standing(plant.history.notices(query.name)),
        archived=plant.archived(entry),
        unused_styles=_UNUSED_STYLES,
        **frame(plant, plant.entries()),
    )


@router.get("/alerts")
def alerts(request: Request, plant: ThePlant, query: Annotated[CaseQuery, Query()]) -> Response:
    entries = plant.entries()
    cases = query.cases(entries, now_us())
    return render(
        request,
        "alerts.html",
        query=query,
        counts=Counter(case.status for case in cases),
        page=plant.orders.page(query, query.listed(cases), ListedCase.key),
        **frame(plant, entries),
    )


@router.get("/alerts/closed")
def closed(request: Request, plant: ThePlant, query: Annotated[CaseFilter, Query()]) -> Response:
    page = plant.orders.page(query, plant.closed_cases(query), attrgetter("id"))
    values = {"query": query, "counts": None, "page": page}
    return render(request, "alerts.html", 200, **values, **frame(plant, plant.entries()))


@router.get("/docs")
def docs(request: Request) -> Response:
    return render(request, "docs.html")


@router.get("/figures/trends")
def trends(plant: ThePlant, query: Annotated[shapes.TrendQuery, Query()]) -> Response:
    trend = thinned(plant.history.trend(query.name, **query.bounds()), query.points)
    events = flags_of(plant.history, query.name, plant.events(query.name, **query.bounds()))
    iso_class = plant.asset(query.name).facts.iso_class
    read = plant.readings(query.name, query.points, **query.bounds())
    return json_response(figures=trend_figures(trend, events, iso_class, LOCAL, read))


def json_response(**values: Any) -> Response:
    # FastAPI's own encoder would visit every number in Python.
    return Response(msgspec.json.encode(values), media_type="application/json")
