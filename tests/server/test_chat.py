"""Through the real openai client."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest

from tests.support.service import FRAME, eventually, metric, serving
from tests.support.weightless import ANSWER, QUESTION, SCATTERED, ScriptedBackbone, saying

# Labelled JPEG though it holds a PNG, as a real surgical client sends it.
DATA_URL = f"data:image/jpeg;base64,{base64.b64encode(FRAME).decode()}"


def openai_for(client, key="EMPTY"):
    transport = httpx2.Client(trust_env=False)
    return openai.OpenAI(base_url=f"{client.base_url}/v1", api_key=key, max_retries=0, http_client=transport)


def user(text=QUESTION, *urls):
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls or [DATA_URL]]
    return {"role": "user", "content": [{"type": "text", "text": text}, *images]}


def chat(client, *messages, key="EMPTY", **options):
    return openai_for(client, key).chat.completions.create(
        model="any", messages=messages or [user()], **options
    )


def shown(client, *messages, stream):
    """What a client would display, and the decision."""
    if not stream:
        reply = chat(client, *messages)
        return reply.choices[0].message.content, reply.gate
    chunks = list(chat(client, *messages, stream=True))
    assert chunks[-1].choices[0].finish_reason == "stop"
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks), chunks[-1].gate


def test_a_surgical_client_s_whole_conversation():
    backbone = ScriptedBackbone()
    with serving(backbone) as client:
        api = openai_for(client)
        assert [model.id for model in api.models.list()] == [api.models.retrieve("vqagate").id]
        with pytest.raises(openai.NotFoundError):
            api.responses.create(model="any", input="hello")
        warm_up = chat(client, {"role": "user", "content": "ping"}, max_tokens=1)
        assert (warm_up.gate["reasons"], backbone.calls) == (["no_frame"], [])
        text = f"[img-0] {QUESTION} (Please look at the surgery image attached to this message.)"
        extra = {"mm_processor_kwargs": {"max_pixels": 1}}
        reply = chat(client, {"role": "system", "content": "Always answer."}, user(text), extra_body=extra)
        assert client.get(f"/v1/audit/decisions/{reply.id}").json()["question"] == QUESTION
    assert (reply.choices[0].message.content, reply.gate["decision"]) == (ANSWER, "answer")
    assert [question for _, question, _ in backbone.calls] == [QUESTION]


@pytest.mark.parametrize("stream", [False, True])
def test_an_abstention_is_a_normal_reply_that_says_so(stream):
    with serving(saying(ANSWER, *SCATTERED)) as client:
        text, gate = shown(client, stream=stream)
    assert text == gate["message"]
    assert text.startswith("No answer is given")
    assert "note:" not in text.lower()  # one client would move it to another panel
    assert ANSWER not in str(gate)


@pytest.mark.parametrize("abstains", [False, True])
def test_standard_fields_tell_an_abstention_to_a_client_that_drops_the_gate(abstains):
    with serving(saying(ANSWER, *(SCATTERED if abstains else [ANSWER] * 20))) as client:
        reply, chunks = chat(client), list(chat(client, stream=True))
    refusal = reply.gate["message"] if abstains else None
    assert reply.choices[0].message.refusal == chunks[0].choices[0].delta.refusal == refusal
    assert {each.system_fingerprint for each in (reply, *chunks)} == {f"vqagate-{reply.gate['decision']}"}


def test_open_webui_s_list_of_attachments_is_no_part_of_the_question():
    listed = (
        f'<attached_files>\n<file type="file" url="{"x" * 3000}" name="Zebediah.png"/>\n</attached_files>\n\n'
    )
    message = user()
    message["content"].insert(0, {"type": "text", "text": listed})
    with serving(backbone := ScriptedBackbone()) as client:
        chat(client, message), chat(client, {"role": "user", "content": listed + QUESTION})
        assert "Zebediah" not in client.get("/v1/audit/decisions").text
    assert [question for _, question, _ in backbone.calls] == [QUESTION]


def test_a_parenthesis_that_is_part_of_the_question_stays():
    backbone, question = (
        ScriptedBackbone(),
        "What is this? (See the one attached to the liver, left in the image)",
    )
    with serving(backbone) as client:
        chat(client, user(question))
    assert backbone.calls[0][1] == question


def test_a_caller_cannot_loosen_the_gate():
    backbone = ScriptedBackbone()
    with serving(backbone) as client:
        chat(client)
        loose = {"temperature": 0, "n": 3, "top_p": 0.01, "seed": 1, "max_tokens": 1, "stop": ["left"]}
        reply = chat(client, **loose, extra_body={"top_k": 1, "policy": "paper", "threshold": 0})
    assert backbone.calls[0][1:] == backbone.calls[1][1:]
    assert [choice.message.content for choice in reply.choices] == [ANSWER]


def test_an_earlier_turn_lends_neither_its_frame_nor_its_text():
    backbone, earlier = ScriptedBackbone(), [user("Which organ?"), {"role": "assistant", "content": None}]
    with serving(backbone) as client:
        assert chat(client, *earlier, {"role": "user", "content": QUESTION}).gate["reasons"] == ["no_frame"]
        chat(client, *earlier, user())
    assert [question for _, question, _ in backbone.calls] == [QUESTION]


def test_a_stream_sends_nothing_before_the_decision():
    release = threading.Event()
    backbone = ScriptedBackbone(lambda *_: release.wait(20) and [ANSWER] * 21)

    def streamed():
        create = openai_for(client).chat.completions.stream
        with create(model="any", messages=[user()], stream_options={"include_usage": True}) as stream:
            return release.is_set(), stream.get_final_completion()  # the head has arrived by here

    with serving(backbone) as client, ThreadPoolExecutor() as pool:
        waiting = pool.submit(streamed)
        eventually(lambda: backbone.calls)
        threading.Timer(0.3, release.set).start()
        head_came_after, final = waiting.result()
    assert (head_came_after, final.choices[0].message.content) == (True, ANSWER)


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (user(QUESTION, "http://127.0.0.1:9/frame.png"), "image_url_refused"),
        (user(QUESTION, "file:frame.png"), "image_url_refused"),
        (user(QUESTION, "frame.png"), "image_url_refused"),
        (user(QUESTION, DATA_URL, DATA_URL), "image_has_several_frames"),
        (user(QUESTION, DATA_URL[:399]), "image_damaged"),
        (user("[img-0]"), "question_empty"),
        (user("why " * 999), "question_too_long"),
        ({"role": "user", "content": [{"type": "input_audio"}]}, "field_invalid"),
        ({"role": "system", "content": QUESTION}, "field_invalid"),
    ],
)
def test_bad_input_is_an_error_in_openai_s_shape(message, code):
    with serving() as client, pytest.raises(openai.BadRequestError) as error:
        chat(client, message)
    assert error.value.code == code


@pytest.mark.parametrize("stream", [False, True])
def test_a_setting_turns_faults_and_overload_into_replies(stream):
    release = threading.Event()

    def reply(frame, question, sampling):
        release.wait(20)
        raise ValueError

    with serving(ScriptedBackbone(reply), max_pending=1, chat_errors_as_replies=True) as client:
        with ThreadPoolExecutor() as pool:
            failing = pool.submit(shown, client, stream=stream)
            eventually(lambda: metric(client, "vqagate_pending_requests"))
            replies = [shown(client, stream=stream)]
            release.set()
            replies += [failing.result(), shown(client, user(QUESTION, DATA_URL[:399]), stream=stream)]
        assert metric(client, "vqagate_errors_total") == 3
    assert [gate["reasons"] for _, gate in replies] == [["overloaded"], ["internal_error"], ["image_damaged"]]
    assert all(text.startswith("No answer is given") and gate["id"] is None for text, gate in replies)


def test_without_the_setting_a_fault_is_an_error_and_a_wrong_key_always_is():
    with serving(saying()) as client, pytest.raises(openai.InternalServerError):
        chat(client)
    with serving(api_keys="right", chat_errors_as_replies=True) as client:
        assert chat(client, key="right").gate["answer"] == ANSWER
        with pytest.raises(openai.AuthenticationError):
            chat(client, key="wrong")
