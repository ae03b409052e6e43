from playwright.sync_api import expect

from spallwatch.store.setup import prepare
from tests.harness.dashboards import TOKEN, dashboard, tab


def test_signing_in_and_out_and_the_api_page_in_a_browser(browser, settings, commands):
    prepare(settings)
    with (
        dashboard(commands, settings.replace(dashboard_token=TOKEN)) as http,
        tab(browser, home := str(http.base_url)) as page,
    ):
        page.goto(f"{home}docs")
        for token in ("wrong", TOKEN):
            page.get_by_label("Access token").fill(token)
            page.get_by_role("button", name="Sign in").click()
            if token != TOKEN:
                expect(page.locator(".error")).to_have_text("That is not the token.")
        page.get_by_text("/api/status").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"state"')
        assert TOKEN not in str(page.context.cookies())
        page.get_by_role("link", name="Fleet", exact=True).first.click()
        expect(page.locator("#assets")).to_contain_text("No assets yet")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Access token")).to_be_visible()
