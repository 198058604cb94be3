"""Follow the tutorial in Chromium, and save the manual's screenshots.

Usage: python docs/take_screenshots.py UCMERCED, a folder with one subfolder for each class of the
UC Merced Land Use images (Yang and Newsam, 2010; public-domain USGS imagery). It also prints what
the tutorial's commands print.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Locator, Page, expect, sync_playwright

DOCS = Path(__file__).parent
CBIR = str(Path(sys.executable).with_name("cbir"))
HOUSES = ("mediumresidential", "sparseresidential")
CLASSES = (
    *("airplane", "agricultural", "baseballdiamond", "beach", "forest", "freeway", "harbor"),
    *("parkinglot", "river", "storagetanks", *HOUSES),
)
FOLDERS = ("card-1", "card-2", "misc", "old-laptop/backup")
HARBOUR = "IMG_0015.jpg"
ANSWERS = 20


def make_archive(tiles: Path, archive: Path) -> dict[str, str]:
    """Scatter the images under meaningless names and dates. Returns each path's true class."""
    chance = random.Random(0)
    files = [file for name in CLASSES for file in sorted((tiles / name).iterdir())[::2]]
    chance.shuffle(files)
    classes = {}
    for number, file in enumerate(files, 1):
        path = archive / chance.choice(FOLDERS) / f"IMG_{number:04}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, path)
        os.utime(path, (chance.uniform(1.5e9, 1.75e9),) * 2)
        classes[str(path)] = file.parent.name
    (archive / "misc" / "IMG_0999.jpg").write_bytes(files[0].read_bytes()[:2000])
    return classes


def run(*arguments: str) -> None:
    print("$ cbir", *arguments, flush=True)
    subprocess.run([CBIR, *arguments], check=True)


def save(page: Page, name: str, home: str) -> None:
    page.wait_for_load_state("networkidle")
    page.mouse.move(0, 0)
    assert home not in page.inner_text("body")
    page.screenshot(path=DOCS / name, quality=62, animations="disabled")


def follow(page: Page, classes: dict[str, str], query: str, home: str) -> None:
    """The true classes stand in for the reader's eyes."""

    def tile(path: str) -> Locator:
        return page.locator(f'.tile[data-path="{path}"]')

    def shown() -> list[str]:
        return page.locator(".tile").evaluate_all("all => all.map(one => one.dataset.path)")

    page.goto("/")
    page.wait_for_selector("#groups img")
    save(page, "tutorial/home.jpg", home)

    page.set_input_files("#image", query)
    page.wait_for_selector(".tile .score")
    for path in shown()[1:3]:
        tile(path).hover()
        tile(path).get_by_label("Mark as good").click()
    save(page, "screenshot.jpg", home)
    page.get_by_role("button", name="Select the good hits").click()
    page.fill("#tag", "harbour")
    page.press("#tag", "Enter")
    expect(page.locator("#done")).to_be_visible()

    page.goto("/")
    page.get_by_role("link", name="All groups").click()
    page.wait_for_selector(".found-group")
    save(page, "tutorial/groups.jpg", home)

    examples = [path for path in shown() if classes[path] in HOUSES][:3]
    tile(examples[0]).hover()
    for path in examples:
        tile(path).locator("[data-select]").click()
    page.fill("#tag", "houses")
    page.get_by_role("button", name="Teach", exact=True).click()
    page.wait_for_url("**/teach?*")
    for _ in range(ANSWERS):
        figure = page.locator(".question figure")
        path = figure.get_attribute("title")
        page.keyboard.press("y" if classes[path] in HOUSES else "n")
        expect(figure).not_to_have_attribute("title", path)
    save(page, "tutorial/teach.jpg", home)
    page.click("#apply")
    expect(page.locator("#apply")).to_have_text("Apply again")
    page.get_by_role("link", name="Its pictures").click()
    page.wait_for_selector("#timeline")
    save(page, "tutorial/tagged.jpg", home)
    tagged = [classes[path] in HOUSES for path in shown()]
    print(f"Tagged: {len(tagged)}, of which {sum(tagged)} are from the residential classes")


def main(tiles: Path) -> None:
    expect.set_options(timeout=30_000)
    with tempfile.TemporaryDirectory() as home:
        os.environ["CBIR_COLLECTION"] = f"{home}/collection"
        classes = make_archive(tiles, Path(home, "Aerial"))
        query = next(path for path in classes if path.endswith(HARBOUR))
        run("index", f"{home}/Aerial")
        run("search", query, "-k", "24")
        command = [CBIR, "serve", "--port", "0", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                served = json.loads(server.stdout.readline())
                with sync_playwright() as playwright:
                    path = os.environ.get("CBIR_BROWSER") or shutil.which("chromium")
                    page = playwright.chromium.launch(executable_path=path).new_page(
                        base_url=served["url"],
                        extra_http_headers={"Authorization": f"Bearer {served['token']}"},
                        viewport={"width": 1120, "height": 640},
                    )
                    follow(page, classes, query, home)
            finally:
                server.terminate()
        run("tag", "list")
        run("tag", "write-xmp", "--yes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
