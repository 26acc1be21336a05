"""/docs in a real Chromium: each deciding form works as it is filled in."""

from tests.support.browser import browser_page
from tests.support.service import FRAME, serving


def test_each_deciding_form_gets_an_answer_at_the_first_try():
    with serving(policy="guarded") as client, browser_page() as (page, _):
        page.goto(f"{client.base_url}/docs")

        def opened(path):
            form = page.locator(f'.opblock:has([data-path="{path}"])')
            form.locator(".opblock-summary-control").click()
            form.locator(".try-out__btn").click()
            return form

        def decision(form):
            with page.expect_response("**/v1/**") as response:
                form.locator(".execute").click()
            reply = response.value.json()
            return reply.get("gate", reply).get("decision", reply)

        form = opened("/v1/ask")
        media_type = form.locator(".opblock-section-request-body select.content-type")
        media_type.select_option("application/json")
        assert decision(form) == "answer"
        media_type.select_option("multipart/form-data")
        upload = {"name": "frame.png", "mimeType": "image/png", "buffer": FRAME}
        form.locator("input[type=file]").set_input_files(upload)
        assert decision(form) == "answer"
        for path in ("/v1/score", "/v1/chat/completions"):
            form.locator(".opblock-summary-control").click()  # an open form is drawn again at every step
            form = opened(path)
            assert decision(form) == "answer"
