"""The page, in a real browser."""

import numpy as np
import pytest

from rlx_play._commands import Named, Steering
from rlx_play._robot import robot_of
from tests.plugins.play.browser import CHROMIUM, browser_page, screenshot
from tests.plugins.play.playing import turns, until

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium; `apt-get install chromium` gives one")


def green_pixels(page):
    """Of the view, in which only the ghost is green."""
    red, green, blue = np.array(screenshot(page), int)[:, :140].transpose(2, 0, 1)
    return ((green > red + 20) & (green > blue + 10)).sum()


def send_reward(page, text):
    page.locator("form input").clear()
    page.keyboard.type(text)
    # Of the events within 50 ms, viser sends only the first and the last.
    page.evaluate("new Promise(done => setTimeout(done, 120))")
    page.keyboard.press("Enter")


def test_a_user_steers_prompts_pushes_pauses_and_resets(g1_run, play):
    session = play(g1_run)
    player, robot = session.player, robot_of(session.player.env)

    def commanded(command):
        until(session, lambda: player.active.command == command)

    with browser_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(session.address)
        until(session, page.get_by_text("standing still").is_visible)

        page.get_by_role("button", name="Pause").click()
        until(session, lambda: session.panel.is_paused)
        page.get_by_role("button", name="Reset (R)").click()
        until(session, lambda: player.steps == 0)
        turns(session, 3)
        assert player.steps == 0
        page.get_by_role("button", name="Left").click()
        until(session, lambda: robot.qvel[1] == pytest.approx(0.5))

        for key in "iiuj":
            page.keyboard.press(key)
        until(session, page.get_by_text("0.2 m/s at 15°, turning 0.25 rad/s").is_visible)
        page.get_by_role("slider").first.press("ArrowRight")
        commanded(Steering(0.25, 15, 0.25))

        # It holds the letters of keys, which must not act while the user types.
        wrong = "<i>jump</i>"
        send_reward(page, wrong)
        until(session, page.get_by_role("alert").get_by_text(wrong).is_visible)
        assert player.active.command == Steering(0.25, 15, 0.25)
        send_reward(page, "2 * move-ego-0-0")
        commanded(Named("reward", "2 * move-ego-0-0"))

        page.get_by_label("Motion").first.click()
        page.get_by_role("option", name="gait_forward_0.7").click()
        commanded(Named("track", "gait_forward_0.7"))
        page.get_by_role("button", name="Go on").click()
        until(session, lambda: player.steps > 30)
        until(session, lambda: green_pixels(page) > 200)
    assert [url for url in requests if not url.startswith((session.address, "blob:", "data:"))] == []
