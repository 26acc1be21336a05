"""What a live session's client may send."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from vqagate.core.errors import InputError
from vqagate.limits import MAX_CASE_CHARS, MAX_WATCH_NAME_CHARS
from vqagate.server.bodies import require_few_values
from vqagate.server.fields import refusal
from vqagate.store.cases import readable_case

_Name = Annotated[str, Field(min_length=1, max_length=MAX_WATCH_NAME_CHARS)]
_MAX_VALUES = 100


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Watch(_Message):
    type: Literal["watch"]
    watch: _Name
    question: str
    case: Annotated[str, Field(max_length=MAX_CASE_CHARS), AfterValidator(readable_case)] | None = None


class Unwatch(_Message):
    type: Literal["unwatch"]
    watch: _Name


class Frame(_Message):
    type: Literal["frame"]
    image: str
    time: float | None = None


_MODELS: dict[str, type[_Message]] = {"watch": Watch, "unwatch": Unwatch, "frame": Frame}
_ANY = TypeAdapter[Watch | Unwatch | Frame](Annotated[Watch | Unwatch | Frame, Field(discriminator="type")])


def read_message(text: str) -> Watch | Unwatch | Frame:
    require_few_values(data := text.encode(), _MAX_VALUES)
    try:
        return _ANY.validate_json(data)
    except ValidationError as error:
        faults: list[Any] = error.errors(include_input=False, include_url=False)
    if faults[0]["type"] == "json_invalid":
        raise refusal(faults)
    if not faults[0]["loc"]:  # pydantic would quote the type
        raise InputError("field_invalid", f"Send an object whose type is one of {', '.join(_MODELS)}.")
    raise refusal(
        [each | {"loc": each["loc"][1:]} for each in faults], _MODELS[faults[0]["loc"][0]].model_fields
    )
