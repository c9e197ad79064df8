import pytest
from playwright.sync_api import expect

from tests.support import only_on

pytestmark = only_on("sqlite")
MARKUP = '<img src=x onerror="document.title=1"><b>Bold</b> & co'


@pytest.fixture
def page(browser, api):
    """Fails the test if a script fails or anything is fetched from outside."""
    faults, own = [], (str(api.base_url), "data:")
    with browser.new_context(base_url=str(api.base_url)) as context:
        opened = context.new_page()
        opened.on("pageerror", faults.append)
        opened.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        opened.on("request", lambda request: "admin-key" in request.url and faults.append(request))
        yield opened
    assert faults == []


def visit(page, view):
    page.goto("/#key=admin-key")
    page.get_by_role("link", name=view, exact=True).first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(view)


def test_signing_in_and_moving_about_by_keyboard(page):
    page.goto("/")
    for key in ("api-key", "admin-key"):
        expect(page.get_by_label("Admin key")).to_be_focused()
        page.keyboard.type(key)
        page.keyboard.press("Enter")
        if key == "api-key":
            expect(page.get_by_role("alert")).to_have_text("That is not the admin key.")
    expect(page.get_by_text("No ratings yet")).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Upload a file")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Data")
    page.get_by_role("button", name="Sign out").press("Enter")
    expect(page.get_by_label("Admin key")).to_be_visible()


def test_upload_names_the_refused_lines(page, api):
    visit(page, "Data")
    content = b"user,item,rating\n1,1,5\n1,2,<b>x</b>\n2,1,1\n"
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "r.csv", "mimeType": "text/csv", "buffer": content}
    )
    page.get_by_role("button", name="Import").click()
    expect(
        page.get_by_role("row", name="r.csv 3 rating '<b>x</b>': is not a number")
    ).to_be_visible()
    assert api.get("/admin/stats").json()["ratings"] == 0
    page.get_by_label("Skip bad lines").check()
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("row", name="r.csv ratings 3 2 0 1")).to_be_visible()


def test_train_cancel_and_roll_back(page, live, request):
    visit(page, "Models")
    page.get_by_role("combobox").select_option("mf-mpc")
    page.get_by_role("button", name="Train").click()
    page.get_by_role("button", name="Cancel").press("Enter")
    expect(page.get_by_text("cancelled")).to_be_visible()
    request.getfixturevalue("trainer")
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_role("img", name="Precision against Recall")).to_be_visible()
    expect(page.get_by_role("img", name="Training error").locator("polyline")).to_have_count(2)
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_text("live, pinned")).to_be_visible()
    assert live.get("/predict?user=1&item=1").json()["model_version"] == 1


def test_exploring_shows_markup_as_text_and_follows_a_visitor(page, live):
    for item in range(2, 80, 4):
        live.put(f"/items/i{item}", json={"title": f"{MARKUP} {item}"})
    visit(page, "Explore")
    page.get_by_label("User id").fill("u2")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Their ratings").get_by_text(MARKUP).first).to_be_visible()
    page.get_by_label("Title or id").fill("i6")
    page.keyboard.press("Enter")
    page.get_by_role("button", name=f"{MARKUP} 6", exact=True).click()
    expect(page.get_by_role("heading", name=f"Similar to {MARKUP} 6")).to_be_visible()
    page.get_by_label(f"Rate {MARKUP} 6", exact=True).first.select_option("5")
    first = page.locator("section", has_text="Try it as a visitor").locator("ol li").first
    expect(first).to_contain_text(f"Because of {MARKUP} 6")
    assert page.locator("main img, main b").count() == 0
    assert page.title() == "Palate"


def test_no_view_is_wider_than_a_phone(page, live):
    page.set_viewport_size({"width": 360, "height": 700})
    for view in ("Overview", "Models", "Explore", "Data"):
        visit(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_api_reference_works_offline(page):
    page.goto("/docs")
    expect(page.get_by_text("/admin/train", exact=True)).to_be_visible()
