"""The gate's own deciding routes."""

from fastapi import APIRouter, Request

from vqagate.api import paths
from vqagate.api.bodies import JSON, MULTIPART, read_ask, read_json
from vqagate.api.deciding import CurrentDeciding, takes
from vqagate.api.problems import DECIDING_STATUSES, documented
from vqagate.api.schemas import AskBody, ScoreBody
from vqagate.errors import InputError
from vqagate.gate.decision import Decision
from vqagate.gate.methods import METHODS
from vqagate.gate.policy import Policy, PolicyName
from vqagate.gate.question import checked_question
from vqagate.limits import MAX_SCORE_BODY_BYTES
from vqagate.media import FORMATS
from vqagate.policies import guarded_policy
from vqagate.records import Completion, Draw
from vqagate.serving.loaded import Loaded

router = APIRouter(tags=["decisions"], responses=documented(*DECIDING_STATUSES, 422))

_ASK_JSON = AskBody.model_json_schema()
_UPLOAD = {"type": "string", "format": "binary", "description": ", ".join([*FORMATS, "DICOM"])}
_ASK_FORM = {**_ASK_JSON, "properties": {**_ASK_JSON["properties"], "image": _UPLOAD}}


@router.post(paths.ASK, openapi_extra=takes({MULTIPART: _ASK_FORM, JSON: _ASK_JSON}))
async def ask(request: Request, deciding: CurrentDeciding) -> Decision:
    """Answer a question about a frame, or abstain. Both are HTTP 200."""
    image, index, question = await read_ask(request)
    question, frame = checked_question(question), await deciding.read(image, index)
    del image
    return await deciding.ask(frame, question)


@router.post(paths.SCORE, openapi_extra=takes({JSON: ScoreBody.model_json_schema()}))
async def score(request: Request, deciding: CurrentDeciding) -> Decision:
    """Gate an answer and its samples that were made elsewhere."""
    body, loaded = await read_json(request, ScoreBody, MAX_SCORE_BODY_BYTES), deciding.loaded
    draw = Draw(checked_question(body.question), Completion(body.answer, body.cut_off), tuple(body.samples))
    method = METHODS[body.method] if body.method else loaded.gate.method
    return await deciding.score(draw, method, _named_policy(body.policy, loaded))


def _named_policy(name: PolicyName | None, loaded: Loaded) -> Policy:
    if name in {None, loaded.settings.policy_name}:
        return loaded.gate.policy
    if name == "calibrated":
        raise InputError("policy_unavailable", "This service has no calibration. Name another policy.")
    return loaded.settings.paper_policy if name == "paper" else guarded_policy(loaded.settings)
