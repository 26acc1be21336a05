"""One frame of a DICOM file, as a viewer would show it. Nothing but its pixels leaves this package."""

from vqagate.data.media.dicom.isolation import read_dicom

__all__ = ["read_dicom"]
