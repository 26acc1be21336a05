"""Files as recorders write them."""

from fractions import Fraction

import av
import numpy as np
import pytest

from tests.support.video import SIZE, decoded, tissue, write_video
from tests.support.weightless import ANSWER
from vqagate.core.errors import DataError

PAN = [tissue(step) for step in range(20)]
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def pq(nits):
    root = (nits / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * root) / (1 + 2392 / 128 * root)) ** (2523 / 32)


def hlg(nits):
    shown = nits / 1000
    scene = shown * (shown @ [0.2627, 0.678, 0.0593] + 1e-9)[..., None] ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def write_wide(path, nits, transfer, coding):
    """`nits` is in BT.709's primaries."""
    pixels = (65535 * coding(nits @ TO_BT2020.T)).astype(np.uint16)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"crf": "4", "preset": "ultrafast"})
        (stream.width, stream.height), stream.pix_fmt = SIZE, "yuv444p10le"
        context = stream.codec_context
        context.color_trc, context.color_primaries, context.colorspace = transfer, 9, 9
        frame = av.VideoFrame.from_ndarray(pixels, "rgb48le").reformat(
            format=stream.pix_fmt, dst_colorspace=9
        )
        frame.pts, frame.time_base = 0, Fraction(1, 25)
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


@pytest.mark.parametrize(
    ("transfer", "coding"), [(16, pq), (18, hlg), (14, lambda nits: (nits / 203) ** (1 / 2.4))]
)
def test_hdr_and_wide_gamut_look_as_the_same_scene_in_ordinary_video(tmp_path, transfer, coding):
    plain = np.array(tissue())
    [(_, frame)] = decoded(write_wide(tmp_path / "a.mp4", 203 * (plain / 255) ** 2.4, transfer, coding))
    assert np.abs(np.array(frame) - plain.astype(int)).mean() < 2.5


def test_a_highlight_beyond_white_keeps_its_hue(tmp_path):
    glaring = np.full((*SIZE[::-1], 3), [900.0, 150, 150])
    [(_, frame)] = decoded(write_wide(tmp_path / "a.mp4", glaring, 16, pq))
    assert frame.getpixel((9, 9)) == pytest.approx((255, 121, 121), abs=4)


def transport_stream(path, start, **muxing):
    with av.open(str(path), "w", options=muxing) as container:
        stream = container.add_stream("libx264", rate=10, options={"preset": "veryfast", "g": "7"})
        stream.width, stream.height = SIZE
        for number, image in enumerate(PAN):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = 10 * start + number, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path.read_bytes()


@pytest.mark.parametrize(
    ("starts", "muxing"),
    [((1, 1), {}), ((1, 3), {}), ((5000, 1), {}), ((1, 1), {"mpegts_start_pid": "300"})],
    ids=["the same clock", "one that goes on", "an earlier one", "another track"],
)
def test_joined_transport_streams_are_one_recording(watch, tmp_path, starts, muxing):
    path = tmp_path / "a.ts"
    path.write_bytes(transport_stream(path, starts[0]) + transport_stream(path, starts[1], **muxing))
    assert [each["time"] for each in watch(path, "--fps", 10)] == pytest.approx(np.arange(40) / 10)


def test_the_times_go_on_where_a_transport_stream_s_clock_runs_over(tmp_path):
    transport_stream(path := tmp_path / "a.ts", 2**33 // 90_000)
    assert [time for time, _ in decoded(path)] == pytest.approx(np.arange(20) / 10, abs=1e-4)


def test_a_joined_programme_that_cannot_be_read_is_named(watch, tmp_path):
    other = {"mpegts_service_id": "7", "mpegts_pmt_start_pid": "500", "mpegts_start_pid": "600"}
    path = tmp_path / "a.ts"
    path.write_bytes(transport_stream(path, 1) + 3 * transport_stream(path, 1, **other))
    with pytest.raises(DataError, match=r"what follows 2\.0 s .* another programme"):
        watch(path, "--fps", 2)


def test_a_transport_stream_that_lost_packets_is_still_damaged(watch, tmp_path):
    data = transport_stream(path := tmp_path / "a.ts", 1)
    path.write_bytes(data[: 188 * 12] + data[188 * 15 :])
    with pytest.raises(DataError, match="damaged"):
        watch(path, "--fps", 10)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
def test_a_gap_of_an_hour_is_not_slept_through(watch, tmp_path, monkeypatch, patient, name):
    monkeypatch.setattr("vqagate.live.following._LONGEST_GAP_SECONDS", 0.3)
    video = write_video(tmp_path / name, PAN[:6], [0, 0.1, 0.2, 3600, 3600.1, 3600.2])
    lines = watch(video)
    assert (lines[-1]["time"], lines[-1]["answer"]) == (3600.2, ANSWER)
