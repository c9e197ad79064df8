import re

import pytest
from playwright.sync_api import expect

from palate.job_requests import TrainRequest
from palate.progress import SILENT
from palate.store import jobs
from palate_trainer.jobs.publishing import publish
from palate_trainer.jobs.training import train
from palate_trainer.jobs.worker import Worker
from tests.support import QUICK, only_on

sqlite = only_on("sqlite")
VIEWS = ["Overview", "Explore", "Scenarios", "Experiments", "Models", "Data"]
MARKUP = '<img src=x onerror="document.title=1"><b>Bold</b> & co'


@pytest.fixture
def page(browser, api):
    """Fails the test if a script fails or anything is fetched from outside."""
    faults, own = [], (str(api.base_url), "data:", "blob:")
    with browser.new_context(base_url=str(api.base_url)) as context:
        opened = context.new_page()
        opened.on("dialog", lambda dialog: dialog.accept())
        opened.on("pageerror", faults.append)
        opened.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        opened.on("request", lambda request: "admin-key" in request.url and faults.append(request))
        yield opened
    assert faults == []


def visit(page, view):
    page.goto("/#key=admin-key")
    page.get_by_role("link", name=view, exact=True).first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(view)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, content, name="r.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": content.encode()}
    page.get_by_label("File", exact=True).set_input_files(file)


@sqlite
def test_signing_in_by_keyboard_and_losing_the_server(page, api):
    page.goto("/#data")
    for key in ("api-key", "schlüssel€", "“admin-key”"):
        expect(page.get_by_label("Admin key")).to_be_focused()
        page.keyboard.type(key)
        page.keyboard.press("Enter")
        if "admin" not in key:
            expect(page.get_by_role("alert")).to_have_text("That is not the admin key.")
    expect(page.get_by_role("heading", level=1)).to_have_text("Data")
    page.get_by_role("link", name="Overview").press("Enter")
    expect(page.get_by_text("No ratings or events have been stored")).to_be_visible()

    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("does not answer. What you see is from")
    api.post("/ratings", json=[{"user": n, "item": 1, "rating": n} for n in (2, 5)])
    page.context.set_offline(False)
    expect(page.get_by_role("img", name="1: 0, 2: 1, 3: 0, 4: 0, 5: 1")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "Sign out")
    expect(page.get_by_label("Admin key")).to_be_visible()


def test_an_upload_is_read_corrected_imported_and_undone(page, api, db, settings):
    visit(page, "Data")
    choose(page, "who,item,rating\n1,1,5\n" + "1,2,<b>x</b>\n" * 101 + "2,1,1\n")
    expect(page.get_by_text("found no column for user")).not_to_contain_text("--")
    page.get_by_label("Column for the user").select_option(label="who")
    expect(page.get_by_text("Nothing has been stored yet")).to_be_visible()
    expect(page.get_by_text("only the first 100")).to_be_visible()
    expect(page.get_by_role("row", name="r.csv 3 rating '<b>x</b>': is not a")).to_be_visible()

    held = []
    page.route("**/upload", lambda route: held.append(route), times=1)
    press(page, "Import")
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    held[0].continue_()
    expect(page.get_by_role("status")).to_have_text("Not imported: r.csv. See Data.")
    page.go_back()
    expect(page.get_by_text("101 bad lines")).to_be_visible()
    page.get_by_label("Skip bad lines").check()
    expect(page.get_by_text("If this is right")).to_be_visible()
    assert api.get("/admin/stats").json()["ratings"] == 0
    press(page, "Import")
    expect(page.get_by_role("heading", name="Imported: r.csv", exact=True)).to_be_visible()
    expect(page.get_by_role("row", name="r.csv ratings 103 2 0 0 0 101")).to_be_visible()

    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_text().splitlines()[1:] == ["1,1,5,", "2,1,1,"]
    page.get_by_label("Highest rating").fill("10")
    press(page, "Save the scale")
    expect(page.get_by_label("Liked above")).to_have_value("6.625")
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text("There is no model")).to_be_visible()
    api.post("/admin/train", json=QUICK)
    Worker(db, settings).run_next()
    expect(page.get_by_text("is live")).to_be_visible()
    page.go_back()
    press(page, "Undo import 1")
    expect(page.get_by_text("undone", exact=True)).to_be_visible()
    assert api.get("/admin/stats").json()["ratings"] == 0


@sqlite
def test_an_upload_says_when_its_file_changed_or_its_connection_broke(page, tmp_path):
    visit(page, "Data")
    (tmp_path / "r.csv").write_text("user,item,rating\n1,1,5\n")
    page.get_by_label("File", exact=True).set_input_files(tmp_path / "r.csv")
    expect(page.get_by_text("If this is right")).to_be_visible()
    page.route("**/upload", lambda route: route.abort(), times=1)
    press(page, "Import")
    expect(page.get_by_text("some rows may have been stored")).to_be_visible()
    (tmp_path / "r.csv").write_text("user,item,rating\n1,1,5\n2,1,4\n")
    press(page, "Import")
    expect(page.get_by_text("The file has changed since you chose it")).to_be_visible()


@sqlite
def test_jobs_and_a_rollback_during_training(page, live, db, settings):
    visit(page, "Models")
    expect(page.get_by_label("Factors", exact=True)).to_have_value("7")
    page.get_by_role("button", name="Train", exact=True).dblclick()
    expect(page.get_by_role("button", name="Cancel job 2")).to_be_visible()
    press(page, "Compare")
    press(page, "Tune")
    expect(page.get_by_role("button", name=re.compile("Cancel job"))).to_have_count(3)
    press(page, "Cancel job 4")
    for _ in range(2):
        Worker(db, settings).run_next()
    expect(page.get_by_text(re.compile(r"baseline: lists 0\.\d+"))).to_be_visible()
    expect(page.get_by_role("img", name="Training error").locator("polyline")).to_have_count(2)
    assert live.get("/admin/models").json()["models"][0]["params"] == QUICK["params"]

    for seed in range(12):
        live.post("/admin/train", json=QUICK | {"params": {"seed": seed, "epochs": 5}})
    lease = jobs.claim(db)
    expect(page.get_by_role("row", name=re.compile("^5: Train"))).to_contain_text("running")
    page.get_by_role("button", name="Cancel job 6").hover()
    page.mouse.down()
    live.delete("/admin/jobs/7")
    page.wait_for_timeout(1_200)
    page.mouse.up()
    expect(page.get_by_role("row", name=re.compile("^6: Train"))).to_contain_text("cancelled")
    press(page, "Roll back: version 1")
    expect(page.get_by_text("Automatic training is paused")).to_be_visible()
    request = TrainRequest(**lease.request)
    publish(db, settings, train(db, request, 1, SILENT), request, lease.decision, lease)
    expect(page.get_by_role("row", name="3: bayes")).to_contain_text("later decision")
    press(page, "Resume automatic training")
    expect(page.get_by_text("Automatic training is paused")).to_have_count(0)
    live.post("/admin/models/2/activate")
    expect(page.get_by_role("row", name="2: bayes")).to_contain_text("live")


@sqlite
def test_exploring_keeps_its_state_in_the_address_and_shows_markup_as_text(page, live):
    live.post("/items", json=[{"id": f"i{n}", "title": f"{MARKUP} {n}"} for n in range(2, 80, 4)])
    live.put("/items/i1", json={"title": "Misérables, The"})
    listed, ratings = page.get_by_label("Their list"), page.get_by_label("Their ratings")

    def enter(label, text):
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")

    visit(page, "Explore")
    enter("User id", "u2")
    expect(ratings.get_by_text(MARKUP).first).to_be_visible()
    ratings.get_by_role("link", name="Next").click()
    expect(ratings).to_contain_text("13 to 24 of 25")
    enter("User id", "nobody")
    expect(page.get_by_text("There is no user 'nobody'.", exact=True)).to_be_visible()
    expect(ratings).to_have_count(0)
    page.go_back()
    page.reload()
    expect(page.get_by_label("User id")).to_have_value("u2")
    expect(ratings).to_contain_text("13 to 24 of 25")

    enter("Only items where", "genre = 'Drama'")
    expect(listed.get_by_text("· Drama")).to_have_count(10)
    first = listed.get_by_role("link").first.inner_text()
    press(page, f"Hide: {first}")
    expect(listed.get_by_role("link", name=first, exact=True)).to_have_count(0)
    enter("Title or id", "bold")
    page.get_by_role("link", name="Show the next ones").click()
    page.get_by_label("Find an item").get_by_role("link", name=f"{MARKUP} 78").click()
    expect(page.get_by_role("heading", name=f"Similar to {MARKUP} 78")).to_be_visible()
    page.get_by_role("link", name="Pretend to rate it 5").click()
    expect(page.get_by_text("Pretend ratings")).to_be_visible()
    assert (page.locator("main img, main b").count(), page.title()) == (0, "Palate")
    for search in (" the MISERABLES", "i1"):
        enter("Title or id", search)
        expect(page.get_by_label("Find an item").get_by_role("link")).to_have_text(
            ["Misérables, The"]
        )
        expect(page.get_by_role("heading", name="Similar to")).to_have_count(0)
    assert live.get("/admin/reports/lists").json()["rows"] == []


@sqlite
def test_scenarios_and_experiments_at_the_width_of_a_phone(page, live):
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, "Scenarios")
    page.get_by_label("Name", exact=True).fill("home")
    page.get_by_label("Only items where").fill("genre = ")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("ends too soon")
    page.get_by_label("Only items where").fill("genre = 'Drama'")
    press(page, "Save")
    expect(page.get_by_role("row", name="home")).to_contain_text("genre = 'Drama'")

    visit(page, "Experiments")
    page.get_by_label("Name", exact=True).fill("order")
    page.get_by_label("Lists", exact=True).select_option("home")
    page.get_by_label("rating", exact=True).check()
    page.get_by_label("Order", exact=True).last.select_option("newest")
    press(page, "Start")
    expect(page.get_by_text("after 0 users")).to_be_visible()
    live.get("/users/u1/top?scenario=home")
    expect(page.get_by_text("after 1 user")).to_be_visible()
    for view in VIEWS:
        visit(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert not re.search(r"--\w|\b(POST|PUT)\b|`palate", page.locator("main").inner_text())
    visit(page, "Experiments")
    press(page, "Stop, and keep challenger")
    expect(page.get_by_text("keeping challenger")).to_be_visible()
    assert live.get("/admin/scenarios/home").json()["options"]["rank_by"] == "newest"


@sqlite
def test_the_api_reference_works_offline(page):
    page.goto("/docs")
    expect(page.get_by_text("/admin/train", exact=True)).to_be_visible()
