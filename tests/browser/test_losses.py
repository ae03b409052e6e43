from playwright.sync_api import expect

from spallwatch.store.incidents import Incidents
from spallwatch.store.setup import prepare
from tests.harness.cli import problems
from tests.harness.dashboards import dashboard, tab
from tests.harness.servers import wait_for


def test_the_dashboard_shows_a_loss_until_someone_has_seen_it(browser, settings, commands):
    prepare(settings)
    incidents = Incidents(settings)
    for _ in range(2):
        incidents.report("lost", "gateway", "{count} of <b>pump-7</b> are lost.", "Look.", 3)
    with dashboard(commands) as http:
        (shown,) = wait_for(lambda: http.get("/api/status").json()["problems"])
        incidents.report("lost", "gateway", "{count} of <b>pump-7</b> are lost.", "Look.")
        seen = {"id": shown["id"], "last": shown["last"]}
        assert http.post("/api/status/seen", json=seen).status_code == 409
        with tab(browser, str(http.base_url)) as page:
            page.goto(str(http.base_url.join("/alerts")))
            expect(page.locator(".loss")).to_contain_text("7 of <b>pump-7</b> are lost.")
            page.get_by_role("button", name="Mark as seen").click()
            expect(page.locator(".loss")).to_have_count(0)
    assert "are lost" not in problems(settings)
