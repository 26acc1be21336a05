"""Why a DICOM file is not read. No message holds anything of the file's."""

from vqagate.core.errors import InputError


def damaged(cause: str) -> InputError:
    return InputError("image_damaged", f"The DICOM file is damaged: {cause}.")


def unsupported(cause: str, remedy: str = "Export it uncompressed, as RGB or grey") -> InputError:
    return InputError("image_format_unknown", f"The DICOM file cannot be read: {cause}. {remedy}.")


def needs_ffmpeg(what: str) -> InputError:
    return unsupported(f"{what} needs vqagate's video extra", "In a checkout: pip install '.[video]'")
