"""The page, in a real browser."""

from pathlib import Path

import numpy as np
import pytest

from rlx_play import Command
from tests.plugins.play.browser import CHROMIUM, browser_page, screenshot
from tests.plugins.play.playing import turns, until

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium; `apt-get install chromium` gives one")

# On a page that draws few frames, the keys that were pressed during one all arrive before any timer fires.
_TYPE_IN_ONE_FRAME = """(box, text) => {
    const setValue = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set;
    for (let length = 1; length <= text.length; length++) {
        setValue.call(box, text.slice(0, length));
        box.dispatchEvent(new Event("input", {bubbles: true}));
    }
    const enter = new KeyboardEvent("keydown", {key: "Enter", bubbles: true, cancelable: true});
    if (box.dispatchEvent(enter)) box.form.requestSubmit();
}"""


@pytest.fixture(scope="module")
def page():
    with browser_page() as opened:
        yield opened


@pytest.fixture
def session(g1_run, play, page):
    """With the page open, and the robot paused at its start."""
    opened, requests = play(g1_run), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(opened.address)
    until(opened, page.get_by_text("standing still").is_visible)
    page.get_by_role("button", name="Pause").click()
    until(opened, lambda: opened.panel.is_paused)
    page.get_by_role("button", name="Reset (R)").click()
    until(opened, lambda: opened.player.steps == 0)
    yield opened
    assert [url for url in requests if not url.startswith((opened.address, "blob:", "data:"))] == []


def commanded(session, *command, **numbers):
    until(session, lambda: session.player.active.command == Command(*command, **numbers))


def green_pixels(page):
    """Of the view, in which only the ghost is green."""
    red, green, blue = np.array(screenshot(page), int)[:, :140].transpose(2, 0, 1)
    return ((green > red + 20) & (green > blue + 10)).sum()


def send_reward(page, text):
    page.locator("form input").clear()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def press_once_released(page, key):
    page.wait_for_function("document.activeElement === document.body")
    page.keyboard.press(key)


def test_a_user_pushes_steers_clicks_the_floor_and_uses_the_keys_after_each_control(session, page):
    player = session.player
    turns(session, 3)
    assert player.steps == 0
    page.get_by_role("button", name="Left").click()
    until(session, lambda: session.robot.qvel[1] == pytest.approx(0.5))

    for key in "iuj":
        page.keyboard.press(key)
    until(session, page.get_by_text("0.3 m/s at 15°, turning 0.5 rad/s").is_visible)
    page.get_by_role("slider").first.press("ArrowLeft")
    commanded(session, "steer", numbers=(0.25, 15, 0.5))

    # The camera looks at the robot's base, so the middle of the view is the floor where that line meets it.
    view = page.locator("canvas").first.bounding_box()
    page.mouse.click(view["x"] + view["width"] / 2, view["y"] + view["height"] / 2)
    until(session, lambda: player.active.command.kind == "go-to")
    camera = session.server.initial_camera
    ahead = camera.look_at - camera.position
    expected = camera.position - camera.position[2] / ahead[2] * ahead
    assert player.active.prompt.place == pytest.approx(expected[:2], abs=0.3)

    page.get_by_label("Reset if fallen").click()
    press_once_released(page, "Space")
    until(session, lambda: not (session.panel.is_paused or player.resets_after_fall))
    assert not page.get_by_label("Reset if fallen").is_checked()

    page.get_by_label("Motion").first.click()
    page.get_by_role("option", name="gait_forward_0.7").click()
    commanded(session, "track", "gait_forward_0.7")
    until(session, lambda: player.steps > 30)
    until(session, lambda: green_pixels(page) > 200)
    press_once_released(page, "x")
    commanded(session, "steer")


def test_a_reward_is_sent_whole_from_a_slow_page_and_a_mistake_moves_no_control(session, page):
    box, wrong = page.locator("form input"), "<i>jump</i>"
    before = box.bounding_box()
    # It holds the letters of keys, which must not act while the user types.
    send_reward(page, wrong)
    until(session, page.get_by_role("alert").get_by_text(wrong).is_visible)
    assert session.player.active.command == Command("steer")
    assert box.bounding_box() == before
    assert 0 < page.get_by_role("alert").filter(has_text=wrong).bounding_box()["y"] - before["y"] < 80

    box.evaluate(_TYPE_IN_ONE_FRAME, "move-ego-0-0.65")
    commanded(session, "reward", "move-ego-0-0.65")
    throttle = page.context.new_cdp_session(page)
    throttle.send("Emulation.setCPUThrottlingRate", {"rate": 4})
    try:
        send_reward(page, "move-ego-0-0.35")
        commanded(session, "reward", "move-ego-0-0.35")
    finally:
        throttle.send("Emulation.setCPUThrottlingRate", {"rate": 1})
    press_once_released(page, "x")
    commanded(session, "steer")


def test_a_teams_picture_is_whole_and_beside_the_panel(play, page):
    session = play(Path(__file__).parents[2] / "integration/released/0.1.0/defmarl")
    page.goto(session.address)
    picture = page.locator("img[src^='blob:']")
    until(session, lambda: picture.count() and picture.evaluate("image => image.naturalWidth") == 720)
    box, button = picture.bounding_box(), page.get_by_role("button", name="Pause").bounding_box()
    assert (box["x"], box["y"], box["height"]) == (0, 0, page.viewport_size["height"])
    assert button["x"] - 30 < box["width"] <= button["x"]
    assert picture.evaluate("image => getComputedStyle(image).objectFit") == "contain"
