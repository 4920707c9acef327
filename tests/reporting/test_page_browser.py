"""The page in Chromium, with the network off."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from curiobench.commands.report import report
from curiobench.reporting import page as page_module
from helpers.results import BIN, add_sweep

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TIMEOUT_MS = 90_000
# By mean score: HTML, and Plotly's own tags, entities, templates and TeX delimiters.
NAMES = {
    0.3: "</script><img src=x onerror=window.injected=1>",
    0.5: '<b>B</b><br><a href="#x">&amp;</a>',
    0.7: "%{y} %{meta[0]} $x$ {{ 1 }}<extra>",
}
OFFSETS = (-0.04, 0.0, 0.04)

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]


@pytest.fixture(scope="module")
def page_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    means = {"ppo": 0.1} | {f"method-{mean}": mean for mean in NAMES}
    scores = {method: [mean + offset for offset in OFFSETS] for method, mean in means.items()}
    add_sweep(directory, "first", ["maze-dense", "maze-sparse"], scores, 8 * BIN)
    add_sweep(directory, "second", ["doorkey-dense"], {"ppo": [0.9], "method-0.3": [0.2]}, 8 * BIN)
    labels = {f"method-{mean}": name for mean, name in NAMES.items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page_module, "render_figures", lambda *_, **__: [])
        written = report(directory, directory / "out", labels=labels)
    return shutil.copy(written.page, tmp_path_factory.mktemp("alone") / "index.html")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture(scope="module", params=[1280, 360], ids=["wide", "narrow"])
def page(browser, page_path, request):
    context = browser.new_context(viewport={"width": request.param, "height": 700}, offline=True)
    page = context.new_page()
    page.set_default_timeout(TIMEOUT_MS)
    expect.set_options(timeout=TIMEOUT_MS)
    errors, urls = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: urls.append(request.url))
    page.goto(page_path.as_uri())
    yield page
    context.close()
    assert not errors
    assert [url for url in urls if not url.startswith("data:")] == [page_path.as_uri()]


@pytest.fixture
def plot(page):
    """The first panel, in view, with all four methods' means and bands."""
    page.locator("#first select").select_option("mean")
    page.locator("#first").get_by_role("button", name="All", exact=True).click()
    plot = page.locator("#first .plot").first
    expect_trace_count(plot, 8)
    return plot


def expect_trace_count(plot, count):
    plot.scroll_into_view_if_needed()
    expect(plot.locator(".scatterlayer .trace")).to_have_count(count)


def hover_score(plot, score):
    y = plot.evaluate("(plot, score) => plot._fullLayout.yaxis.l2p(score)", score)
    plot.locator(".nsewdrag").hover(position={"x": 100, "y": y}, force=True)
    return plot.locator(".hovertext")


def test_hover_shows_value_and_literal_method_name(page, plot):
    for score, name in NAMES.items():
        expect(hover_score(plot, score)).to_contain_text(f"{name}{score} [{score - 0.04:.2f}, ")
    expect(page.locator("#first .legend button")).to_have_text(["PPO", *NAMES.values()])
    assert set(page.locator("tbody .method").all_text_contents()) == {"PPO", *NAMES.values()}
    assert page.evaluate("window.injected") is None


def test_legend_toggles_method(page, plot):
    page.locator("#first .legend button").last.click()
    expect_trace_count(plot, 6)
    expect(hover_score(plot, 0.7)).to_contain_text(NAMES[0.5])


def test_view_shows_every_seed_or_one(page, plot):
    page.locator("#first select").select_option("all")
    expect_trace_count(plot, 12)
    page.locator("#first select").select_option("2")
    expect_trace_count(plot, 4)
    expect(hover_score(plot, 0.14)).to_contain_text("PPO, seed 20.14")


def test_page_fits_viewport_and_draws_only_nearby_plots(page, plot):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    expect(page.locator("#second .plot svg")).to_have_count(0)
    expect_trace_count(page.locator("#second .plot"), 2)


def test_leaderboard_sorts_by_selected_column(page):
    first_method = page.locator("tbody .method").first
    expect(first_method).to_have_text(NAMES[0.7])
    page.locator("#leaderboard").get_by_role("button", name="DoorKey").click()
    expect(first_method).to_have_text("PPO")
    expect(page.locator("#leaderboard tbody .rank")).to_have_text(["1", "2", "–", "–"])
