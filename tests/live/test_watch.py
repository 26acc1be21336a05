import itertools
import os
import stat
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import av
import numpy as np
import pytest
from PIL import Image

from tests.support.images import scene
from tests.support.paths import program
from tests.support.service import eventually, reserved_port
from tests.support.studies import command, read_jsonl
from tests.support.video import OTHER, SIZE, decoded, reading_the_scene, tissue, write_video
from tests.support.weightless import ANSWER, QUESTION, weightless_gate
from vqagate.config import wiring
from vqagate.core.errors import DataError

HOSTILE = "Where is the grasper? <script>alert(1)</script>"
CUT = [tissue(step, scene=step // 50) for step in range(100)]


def test_a_recording_gives_one_line_for_each_frame_and_question_and_a_page(watch, tmp_path):
    page = tmp_path / "report.html"
    lines = watch(write_video(tmp_path / "a:b.mp4", CUT), "--fps", 2, "--question", HOSTILE, "--report", page)
    assert [each["time"] for each in lines[::2]] == [0, 0.52, 1, 1.52, 2, 2.52, 3, 3.52]
    assert [each["answer"] for each in lines[1::2]] == [None, *[ANSWER] * 3, *[OTHER] * 4]
    assert "7 of 8 decisions served an answer, with 2 changes" in page.read_text()
    assert "<script" not in page.read_text()
    assert {stat.S_IMODE(path.stat().st_mode) for path in (page, tmp_path / "timeline.jsonl")} == {0o600}


@pytest.mark.parametrize("torn", [b"", b'{"i', '{"id":"4f","answer":"é'.encode()[:-1], bytes(9)])
def test_a_restart_continues_the_timeline_and_the_page_shows_both_parts(watch, tmp_path, torn):
    path, page = tmp_path / "timeline.jsonl", tmp_path / "report.html"
    watch(write_video(tmp_path / "a.mp4", CUT[:50]), "--fps", 2)
    first = path.read_bytes().replace(b',"part":1', b"")  # as earlier releases wrote it
    path.write_bytes(first + torn)
    path.chmod(0o644)
    lines = watch(write_video(tmp_path / "b.mp4", CUT[50:75]), "--fps", 2, "--report", page)
    assert path.read_bytes().startswith(first)
    assert [(each.get("part"), each["time"], each["answer"]) for each in lines[3:]] == [
        (None, 1.52, ANSWER),
        (2, 0, None),
        (2, 0.52, OTHER),
    ]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    earlier, later = page.read_text().split("Part 2")
    assert ("3 of 4 decisions" in earlier, "1 of 2 decisions" in later) == (True, True)


def test_a_whole_last_line_is_kept_without_its_line_break(watch, tmp_path):
    first = watch(video := write_video(tmp_path / "a.mp4", CUT[:25]), "--fps", 2)
    (path := tmp_path / "timeline.jsonl").write_bytes(path.read_bytes().rstrip())
    assert watch(video, "--fps", 2)[:-2] == first


@pytest.mark.parametrize("flag", ["--out", "--report"])
@pytest.mark.parametrize("content", [b"my notes", b'{"id":"7"}', b'{"question":"Where?"}\n{"id":"'])
def test_another_file_is_left_as_it_is(watch, tmp_path, flag, content):
    video, other = write_video(tmp_path / "a.mp4", CUT[:5]), tmp_path / "other.jsonl"
    other.write_bytes(content)
    with pytest.raises(DataError, match=f"Name another {flag}"):
        watch(video, "--fps", 2, flag, other)
    assert other.read_bytes() == content
    assert set(tmp_path.iterdir()) == {video, other}


def test_a_second_writer_is_refused_under_any_name(watch, tmp_path, monkeypatch):
    video, link = write_video(tmp_path / "a.mp4", CUT[:25]), tmp_path / "latest.jsonl"
    link.symlink_to("timeline.jsonl")

    def start_another(_):
        monkeypatch.setattr(wiring, "build_backbone", lambda _: reading_the_scene())
        with pytest.raises(DataError, match="Another `watch`"):
            watch(video, "--fps", 2, "--out", link)
        return reading_the_scene()

    monkeypatch.setattr(wiring, "build_backbone", start_another)
    assert len(watch(video, "--fps", 2)) == 2


def test_a_pipe_gets_the_lines(watch, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        lines = pool.submit(read_jsonl, pipe)
        video = write_video(tmp_path / "a.mp4", CUT[:25])
        command("watch", video, "--question", QUESTION, "--fps", 2, "--out", pipe)
    assert [each["answer"] for each in lines.result()] == [None, ANSWER]


def test_without_a_rate_a_recording_plays_in_real_time_to_its_end(watch, tmp_path, patient):
    video, began = write_video(tmp_path / "a.mkv", CUT[35:65]), time.monotonic()
    lines = watch(video)
    assert time.monotonic() - began > 1.1
    assert (lines[-1]["time"], lines[-1]["answer"]) == (1.16, OTHER)


@pytest.mark.parametrize(
    ("degrees", "mirrored", "corner"),
    [(90, False, (0, 1)), (180, False, (1, 1)), (-90, False, (1, 0)), (0, True, (1, 0)), (90, True, (1, 1))],
)
def test_a_rotated_or_mirrored_recording_is_shown_as_a_player_shows_it(tmp_path, degrees, mirrored, corner):
    [(_, frame)] = decoded(write_video(tmp_path / "a.mp4", [scene()], rotation=(degrees, mirrored)))
    assert frame.size == ((320, 240) if degrees % 180 == 0 else (240, 320))
    assert (
        frame.getpixel([(1 + 2 * at) * side // 4 for at, side in zip(corner, frame.size, strict=True)])[0]
        > 200
    )


def test_reordered_frames_keep_their_times_and_a_hole_is_not_drawn_as_an_answer(watch, tmp_path):
    assert decoded(write_video(tmp_path / "a.avi", CUT[:50], preset="veryfast", bf="3"))[-1][0] == 1.96
    video = write_video(tmp_path / "a.mkv", CUT[:25:5], [0, 0.5, 1, 60, 60.5])
    watch(video, "--fps", 2, "--report", tmp_path / "report.html")
    assert "0:01.5 to 1:00: No frames" in (tmp_path / "report.html").read_text()


def test_a_session_outlives_a_loop_that_is_left(tmp_path):
    video = write_video(tmp_path / "a.mkv", CUT[:25])
    with weightless_gate() as gate, gate.session() as session:
        session.watch("grasper", QUESTION)
        next(session.follow(video))
        assert ANSWER in [each.answer for each in session.follow(video, fps=2)]


def test_an_interlaced_recording_loses_its_combs(tmp_path):
    combed = np.array(disc := scene(colour="white"))
    combed[1::2] = np.array(disc.transpose(Image.Transpose.FLIP_LEFT_RIGHT))[1::2]
    path = write_video(tmp_path / "a.ts", [Image.fromarray(combed)] * 3, flags="+ildct+ilme", crf="10")
    red = np.array(decoded(path)[0][1])[..., 0].astype(int)
    assert red.shape == (240, 320)
    assert np.abs(np.diff(red, axis=0)).mean() < 3 < 200 < red[60, 80]


def test_a_variable_rate_keeps_its_times_and_4k_is_reduced(watch, tmp_path):
    times = [5, 5.04, 5.08, 5.6, 9, 9.1, 9.5]
    assert [each["time"] for each in watch(write_video(tmp_path / "a.mkv", CUT[:7], times), "--fps", 2)] == [
        0,
        0.6,
        4,
        4.5,
    ]
    [(_, frame)] = decoded(write_video(tmp_path / "b.mp4", [scene((3840, 2160))]))
    assert frame.size == (1920, 1080)


@pytest.mark.parametrize("damage", ["cut short", "overwritten"])
def test_a_damaged_recording_keeps_what_was_read_and_names_the_cause(watch, tmp_path, damage):
    data = (path := write_video(tmp_path / "a.mkv", CUT)).read_bytes()
    middle = len(data) // 2
    path.write_bytes(data[:middle] + (b"\xff" * 9000 + data[middle + 9000 :]) * (damage == "overwritten"))
    with pytest.raises(DataError, match=r"not read whole.*damaged"):
        watch(path, "--fps", 2, "--report", tmp_path / "report.html")
    assert [each["answer"] for each in read_jsonl(tmp_path / "timeline.jsonl")][1:3] == [ANSWER] * 2
    assert "not read whole" in (tmp_path / "report.html").read_text()


def test_what_is_no_video_is_refused_with_its_cause_and_without_its_password(watch, tmp_path):
    write_video(tmp_path / "a.ts", CUT[:5])
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile a.ts\n")
    (tmp_path / "unfinished.mp4").write_bytes(write_video(tmp_path / "a.mp4", CUT[:5]).read_bytes()[:2000])
    for source, cause in [
        (tmp_path / "missing.mp4", "No such file"),
        (tmp_path / "unfinished.mp4", "never finished"),
        (tmp_path / "list.ffconcat", "not a kind of video"),
        (tmp_path / "timeline.jsonl", "different files"),
        (f"http://127.0.0.1:{reserved_port()}/a.mp4", "Name a file"),
        (f"rtsp://me:s3cret@127.0.0.1:{reserved_port()}/scope", "refused"),
        ("camera:63", "cannot be opened"),
    ]:
        with pytest.raises(DataError, match=cause) as error:
            watch(source)
        assert "s3cret" not in str(error.value)
    assert not (tmp_path / "timeline.jsonl").exists()


@contextmanager
def streaming(port, folder, scene, secure_port=None):
    """A real RTSP server, and a publisher."""
    off = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    settings = f"{off}rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\npaths: {{scope: }}\n"
    if secure_port:
        settings += f"rtspEncryption: optional\nrtspsAddress: 127.0.0.1:{secure_port}\n"
    (folder / "mediamtx.yml").write_text(settings)
    server = subprocess.Popen([program("mediamtx")], cwd=folder, stdout=subprocess.PIPE, text=True)
    published = threading.Event()

    def publish():
        address, options = f"rtsp://127.0.0.1:{port}/scope", {"rtsp_transport": "tcp"}
        with suppress(av.FFmpegError), av.open(address, "w", "rtsp", options) as container:
            stream = container.add_stream(
                "libx264", 25, {"preset": "ultrafast", "tune": "zerolatency", "g": "5"}
            )
            stream.width, stream.height = SIZE
            began = time.monotonic()
            for step in itertools.count():
                frame = av.VideoFrame.from_image(tissue(step, scene))
                frame.pts = int(25 * (time.monotonic() - began))  # as a camera does, on any machine
                container.mux(stream.encode(frame))
                published.set()
                time.sleep(0.04)

    try:
        next(line for line in server.stdout if ("[RTSPS]" if secure_port else "[RTSP]") in line)
        threading.Thread(target=publish, daemon=True).start()
        assert published.wait(20)
        yield
    finally:
        server.kill()
        server.communicate()


def test_a_secure_stream_needs_a_trusted_certificate_for_its_own_name(watch, tmp_path, monkeypatch):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt -subj /CN=localhost"
    names = ["-addext", "subjectAltName=DNS:localhost"]
    subprocess.run(
        [program("openssl"), *request.split(), *names], cwd=tmp_path, check=True, capture_output=True
    )
    port, authority = reserved_port(), tmp_path / "server.crt"
    with streaming(reserved_port(), tmp_path, scene=0, secure_port=port):
        with pytest.raises(DataError, match=r"not trusted.*VQAGATE_STREAM_CA_FILE"):
            watch(f"rtsps://localhost:{port}/scope")
        monkeypatch.setenv("VQAGATE_STREAM_CA_FILE", str(authority))
        with pytest.raises(DataError, match="another name"):
            watch(f"rtsps://127.0.0.1:{port}/scope")
        with weightless_gate(reading_the_scene()) as gate, gate.session() as session:
            session.watch("grasper", QUESTION)
            assert any(each.answer for each in session.follow(f"rtsps://localhost:{port}/scope"))


def test_a_stream_is_followed_across_a_restart_of_its_server(tmp_path):
    port, shown = reserved_port(), []
    with weightless_gate(reading_the_scene()) as gate, gate.session() as session:
        session.watch("grasper", QUESTION)
        with streaming(port, tmp_path, scene=0):
            following = session.follow(f"rtsp://127.0.0.1:{port}/scope")
            threading.Thread(target=shown.extend, args=(following,), daemon=True).start()
            eventually(lambda: shown and shown[-1].answer == ANSWER)
        eventually(lambda: shown[-1].reasons == ["stalled"])
        stalled = len(shown)
        with streaming(port, tmp_path, scene=1):
            eventually(lambda: shown[-1].answer == OTHER)
    assert ANSWER not in {each.answer for each in shown[stalled:]}
    assert [each.time for each in shown] == sorted(each.time for each in shown)
