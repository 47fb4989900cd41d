"""What a user does in the console."""

from playwright.sync_api import expect
from web_support import KEY


def log_in(page, url, path="cameras", key=KEY):
    page.goto(f"{str(url).rstrip('/')}/#/{path}")
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1).and_(page.locator("main *"))).to_be_visible()


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()


def new_tab(page, path):
    tab = page.context.new_page()
    tab.goto(f"{page.url.partition('#')[0]}#/{path}")
    expect(tab.locator("main h1")).to_be_visible()
    return tab


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def drop(page, target, *paths):
    """Drags files or folders in from the desktop, as the browser itself is told of it."""
    box = target.bounding_box()
    where = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "data": data, **where})


def fits(page):
    """Whether the page and its dialog need no scrolling sideways."""
    return page.evaluate(
        """[document.documentElement, ...document.querySelectorAll("dialog, nav, .card")]
        .every((one) => one.scrollWidth <= one.clientWidth)"""
    )
