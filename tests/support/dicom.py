import io
import struct

import av
import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from vqagate.core.errors import InputError
from vqagate.data.media import read_frame

PATIENT = "Quenneville"


def dicom(pixels, photometric="RGB", bits=8, compressed=None, syntax=uid.JPEGBaseline8Bit, **tags):
    """`compressed` holds each frame's bytes, to stand in the place of `pixels`."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = uid.VLEndoscopicImageStorage
    dataset.PatientName = dataset.PatientID = PATIENT
    dataset.set_pixel_data(np.asarray(pixels), photometric, bits)
    if compressed:
        dataset.PixelData = encapsulate(compressed)
        dataset["PixelData"].VR = "OB"
        dataset.file_meta.TransferSyntaxUID = syntax
    for name, value in tags.items():
        setattr(dataset.file_meta if name == "TransferSyntaxUID" else dataset, name, value)
    return saved(dataset)


def recoded(data, syntax, **tags):
    """Compressed by pydicom, and then tagged."""
    dataset = pydicom.dcmread(io.BytesIO(data))
    dataset.compress(syntax)
    dataset.update(tags)
    return saved(dataset)


def distance(frame, expected):
    return np.abs(np.asarray(frame, float) - np.asarray(expected, float)).mean()


def refusal(data, index=None):
    with pytest.raises(InputError) as refused:
        read_frame(data, index)
    return f"{refused.value.code}: {refused.value}"


def saved(dataset):
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def lossless_jpeg(pixels, bits=8, tables=(0, 1, 2)):
    """ITU-T T.81, annex H, with the first predictor. `tables` gives each component's Huffman table."""
    values = np.atleast_3d(np.asarray(pixels)).astype(int) % 2**bits
    height, width, count = values.shape
    predicted = np.roll(values, 1, axis=1)
    predicted[:, 0] = np.roll(values[:, 0], 1, axis=0)
    predicted[0, 0] = 2 ** (bits - 1)
    code = []
    for at, step in enumerate(((values - predicted + 32767) % 65536 - 32767).ravel().tolist()):
        size = abs(step).bit_length()
        code.append(f"{(size + tables[at % count]) % 17:05b}")
        code.append(f"{(step - (step < 0)) % 2**size:0{size}b}" if 0 < size < 16 else "")
    scan = "".join(code)
    scan = int(scan + "1" * (-len(scan) % 8), 2).to_bytes(-(-len(scan) // 8))
    frame = struct.pack(">BHHB", bits, height, width, count)
    frame += b"".join(bytes([number + 1, 0x11, 0]) for number in range(count))
    huffman = b"".join(
        bytes([table, 0, 0, 0, 0, 17, *[0] * 11, *((size - table) % 17 for size in range(17))])
        for table in set(tables[:count])
    )
    start = bytes(
        [count, *(it for number in range(count) for it in (number + 1, tables[number] << 4)), 1, 0, 0]
    )
    segments = [(0xC3, frame), (0xC4, huffman), (0xDA, start)]
    head = b"".join(struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body for marker, body in segments)
    return b"\xff\xd8" + head + scan.replace(b"\xff", b"\xff\x00") + b"\xff\xd9"


def video(frames, codec="libx264", container="mp4", pixels="yuv420p", matrix="itu601", full=False):
    """With frames that are stored out of order, and a key frame in every six."""
    buffer = io.BytesIO()
    quiet = {"x265-params": "log-level=none:pools=none:bframes=2"} if codec == "libx265" else {}
    with av.open(buffer, "w", format=container) as file:
        stream = file.add_stream(codec, 25, options={"g": "6", "bf": "2", "qmax": "3", "qmin": "2", **quiet})
        stream.codec_context.thread_count = 1  # or the machine's cores would change what is encoded
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = pixels
        stream.codec_context.colorspace = {"itu601": 2, "itu709": 1}[matrix]  # 2 leaves it unstated
        stream.codec_context.color_range = 2 if full else 1
        for each in frames:
            frame = av.VideoFrame.from_ndarray(each, "rgb24")
            frame = frame.reformat(format=pixels, dst_colorspace=matrix, dst_color_range=2 if full else 1)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return buffer.getvalue()


def with_video(data, frames, syntax=uid.MPEG4HP41, **tags):
    """In two fragments, as a long video is stored."""
    half = len(data) // 4 * 2
    tags = {"NumberOfFrames": len(frames), "PhotometricInterpretation": "YBR_PARTIAL_420"} | tags
    return dicom(frames[0], compressed=[data[:half], data[half:]], syntax=syntax, **tags)
