import io

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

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


def saved(dataset):
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
