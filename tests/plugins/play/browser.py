"""Headless Chromium, which draws the page in software."""

import io
import shutil
from contextlib import contextmanager

from PIL import Image

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
# A frame takes the CPU a good part of a second. So frames are few, and WebGL draws only for a screenshot.
_THRIFT = """
window.requestAnimationFrame = draw => setTimeout(() => draw(performance.now()), 100);
window.cancelAnimationFrame = clearTimeout;
const gl = WebGL2RenderingContext.prototype;
for (const name of Object.keys(gl).filter(name => /^(draw(Arrays|Elements)|clear$|blit|generateMipmap)/.test(name))) {
    const real = gl[name];
    gl[name] = function (...values) {
        if (window.isDrawing) { real.apply(this, values); window.hasDrawn = true; }
    };
}
"""
# viser draws a scene that stands still only once a second.
_DRAW_A_FRAME = """async () => {
    [window.isDrawing, window.hasDrawn] = [true, false];
    for (let frames = 0; frames < 100 && !window.hasDrawn; frames++) await new Promise(requestAnimationFrame);
    window.isDrawing = false;
}"""


@contextmanager
def browser_page(width=700, height=950, scale=0.4):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        try:
            page = browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
            page.set_default_timeout(60_000)
            page.add_init_script(_THRIFT)
            yield page
        finally:
            browser.close()


def screenshot(page):
    page.evaluate(_DRAW_A_FRAME)
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")
