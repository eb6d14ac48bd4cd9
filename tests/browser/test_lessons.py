"""The Lessons page in Chromium: one visitor goes through the course."""

import io
import re
from urllib.parse import parse_qs, urlsplit

from browser import download, picture, visit, wait_until_drawn, widget
from PIL import Image
from playwright.sync_api import expect

from vizaug.views.lessons.lesson import all_lessons


def at_lesson(page, name):
    page.wait_for_url(lambda url: parse_qs(urlsplit(url).query).get("lesson") == [name])
    wait_until_drawn(page, "Right")


def pixels(page):
    """A sum over each picture, with its mask or heat map, and without the shapes on it."""
    return page.locator(".stage canvas:not(.marks, [hidden])").evaluate_all(
        """canvases => canvases.map((canvas) => {
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            return data.reduce((sum, value) => sum + value, 0);
        })"""
    )


def test_every_lesson_fits_a_projector_and_follows_its_slider(app):
    browser, address = app
    with visit(browser, f"{address}/lessons", (1024, 768)) as page:
        for name, lesson in all_lessons().items():
            at_lesson(page, name)
            slider = page.get_by_role("slider", name=next(iter(lesson.settings.values())).label, exact=True)
            parts = (".lesson-question", ".plot canvas", ".region-code")
            for part in (slider, *map(page.locator, parts)):
                expect(part).to_be_in_viewport(ratio=1)
            before, frame = pixels(page), picture(page, "Right").get_attribute("data-frame")
            slider.press("End")
            expect(picture(page, "Right")).not_to_have_attribute("data-frame", frame)
            wait_until_drawn(page, "Right")
            assert pixels(page) != before, name
            page.keyboard.press("PageDown")  # as a clicker does, with the focus still on the slider
        expect(page.get_by_role("button", name="Next")).to_be_disabled()


def test_a_teacher_presents_saves_and_opens_the_full_page(app):
    browser, address = app
    with visit(browser, f"{address}/lessons?lesson=bicubic&view=presenter") as page:
        wait_until_drawn(page, "Right")
        expect(page.get_by_role("link", name="Playground")).to_be_hidden()
        expect(page.locator(".region-code")).to_be_hidden()
        large = [page.locator(part).first.bounding_box()["height"] for part in (".stage", ".headline")]
        page.get_by_role("button", name="Leave").click()
        page.wait_for_url(lambda url: "view=" not in url)
        wait_until_drawn(page, "Right")
        for part, height in zip((".stage", ".headline"), large, strict=True):
            assert page.locator(part).first.bounding_box()["height"] < height

        page.get_by_role("switch", name="Guess first").click()
        page.wait_for_url(re.compile("guess=first"))
        page.reload()
        expect(page.locator(".headline").last).to_have_text("?")
        page.get_by_text("Even grey").click()
        page.get_by_text("The answer: false patterns.").wait_for()
        wait_until_drawn(page, "Right")

        page.get_by_role("button", name="Save").click()
        assert Image.open(io.BytesIO(download(page, "lesson-save-png")[1])).size == (1920, 1080)
        page.keyboard.press("Escape")

        page.get_by_role("button", name="Open in Resampling").click()
        page.wait_for_url(re.compile(r"/resampling\?(?!.*lesson=).*sample=chart"))
        expect(page.get_by_label("B convention")).to_have_value("torch_antialias")

        page.get_by_role("link", name="Lessons").click()
        widget(page, "lesson-title").locator("select").select_option("mask-resizing")
        page.get_by_text("Other classes").click()
        at_lesson(page, "mask-resizing")
        invented = page.locator(".headline").first.text_content().split()[0]
        page.get_by_role("button", name="Open in Resampling").click()
        page.get_by_text(f"pixels invented ({invented})").wait_for()
