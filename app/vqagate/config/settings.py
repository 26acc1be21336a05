"""Every setting, with its default and its limits (docs/reference/settings.md)."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    FilePath,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from vqagate.config.keys import fits_a_header, key_digest, names_by_key_id
from vqagate.core.aligners import ROLES
from vqagate.core.decision import MethodName
from vqagate.core.evidence import PERTURBED
from vqagate.core.policy import RISK_THRESHOLD, VETOED_RISK, PolicyName
from vqagate.core.sampling import Sampling
from vqagate.core.view import ViewCheck
from vqagate.language.rules import rules_version
from vqagate.limits import IMAGE_TOKENS, MAX_BETA, MAX_SAMPLES, MIB, MIN_SAMPLES, PERTURBATIONS
from vqagate.scoring.snne import PAPER_BETA, PAPER_GAMMA, PAPER_LAMBDA, PAPER_SAMPLES
from vqagate.signals.methods import DEFAULT_METHOD, METHODS, Weighting
from vqagate.signals.odds import MIN_ODDS

PREFIX = "VQAGATE_"

Profile = Literal["cpu", "gpu"]

PROFILE_MODELS: dict[Profile, dict[str, str]] = {
    "cpu": {
        "backbone": "HuggingFaceTB/SmolVLM-256M-Instruct",
        "embedding_model": "sentence-transformers/all-MiniLM-L6-v2",
        "entailment_model": "cross-encoder/nli-deberta-v3-small",
        "cross_encoder_model": "cross-encoder/ms-marco-MiniLM-L6-v2",
        "paraphraser": "HuggingFaceTB/SmolLM2-360M-Instruct",
    },
    "gpu": {
        "backbone": "Qwen/Qwen2.5-VL-3B-Instruct",
        "embedding_model": "pritamdeka/S-PubMedBert-MS-MARCO",
        "entailment_model": "microsoft/deberta-large-mnli",
        "cross_encoder_model": "BAAI/bge-reranker-large",
        "paraphraser": "Qwen/Qwen2.5-3B-Instruct",
    },
}
# More on a CPU would take it past 4 GB in float32, under load.
PROFILE_FRAME_CACHE_MB: dict[Profile, int] = {"cpu": 64, "gpu": 256}
SURGICAL_PROMPT = (
    "You assist a surgical team. Look at the medical image and answer the question in one short sentence."
)


class Settings(BaseSettings):
    """A model left empty is the profile's. `make docs` copies the fields' docstrings into the manual."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    profile: Profile | None = None
    """The device and default models, by default `gpu` on a CUDA device of 14 GiB or more."""
    backbone: str = ""
    """A hub name, a folder, `module:Class`, or the name on a model server."""
    backbone_url: str | None = None
    """An OpenAI-compatible model server, ending in `/v1`."""
    backbone_api_key: SecretStr | None = None
    """That server's key."""
    probe_seconds: float = Field(60, ge=0.1, le=3600)
    """How often that server is probed."""
    specialist: str | None = None
    """A fine-tuned folder that takes its own questions from the backbone, and checks its other answers."""
    embedding_model: str = ""
    """A sentence-transformers model."""
    entailment_model: str = ""
    """An NLI model with `entailment` and `contradiction` labels."""
    cross_encoder_model: str = ""
    """A reranker with one output."""
    multilingual_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """The sentence encoder that checks answers in every language."""
    paraphraser: str = ""
    """A chat model, for `vl-uncertainty` only."""
    models_dir: Path = Path("models")
    """Where weights are kept."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """The backbone's precision."""
    aligner_dtype: Literal["auto", "float32", "bfloat16"] = "float32"
    """The aligners' precision, whose rounding QA-SNNE magnifies tenfold."""
    max_image_tokens: int = Field(IMAGE_TOKENS, ge=64, le=32_768)
    """The most tokens that a local backbone makes of a frame."""
    frame_cache_mb: int | None = Field(None, ge=0, le=65_536)
    """Memory for recent frames' encodings, by default 64 on `cpu` and 256 on `gpu`."""
    aligner_cache_entries: int = Field(8192, ge=0, le=1_000_000)
    """Results that each aligner remembers."""
    fast_paths: bool = True
    """Use the fast paths and caches."""
    cuda_graphs: bool = True
    """Replay decoding steps on a GPU."""

    system_prompt: str = Field(SURGICAL_PROMPT, max_length=8000)
    """The backbone's instructions."""
    samples: int = Field(PAPER_SAMPLES, ge=MIN_SAMPLES, le=MAX_SAMPLES)
    """Samples drawn beside the answer."""
    answer_temperature: float = Field(0.1, ge=0, le=2)
    """The answer's temperature."""
    # Near-greedy samples always agree, which would pass every answer: hence the floors.
    temperature: float = Field(1.0, ge=0.3, le=2)
    """The samples' temperature."""
    top_k: int = Field(50, ge=5, le=10_000)
    """Top-k sampling."""
    top_p: float = Field(0.9, ge=0.5, le=1)
    """Nucleus sampling."""
    max_new_tokens: int = Field(64, ge=1, le=512)
    """The longest answer, in tokens."""
    thinking_tokens: int | None = Field(None, ge=0, le=32_768)
    """Further room for thoughts, by default 2,048 for a model that thinks."""
    seed: int | None = Field(None, ge=0, lt=2**32)
    """The samples' seed: by default from the frame and question, random on a server, and 0 in `generate`."""
    early_stopping: bool = False
    """Stop sampling once the decision is clear."""
    premise_probe: bool = True
    """Ask a general model whether the question's subject is visible."""
    mirror_probe: bool = True
    """Serve a general model's side only if it changes in the mirrored frame."""
    min_odds: float = Field(MIN_ODDS, ge=0, lt=1)
    """The least chance that a general model must give its own yes, no, place, count or choice."""
    withhold: Annotated[tuple[str, ...], NoDecode] = ()
    """Types of question that are never answered, such as `safety`."""
    names: Path | None = None
    """A file of your own names for the things that a fine-tuned backbone knows."""

    method: MethodName = DEFAULT_METHOD
    """The uncertainty method that decisions report."""
    qa_snne_beta: float = Field(PAPER_BETA, ge=0, le=MAX_BETA)
    """How strongly QA-SNNE favours the samples that fit the question. At 0 it is SNNE."""
    qa_snne_gamma: float = Field(PAPER_GAMMA, ge=0, le=100)
    """The weight of entailment in `qa-snne-entailment`."""
    qa_snne_lambda: float = Field(PAPER_LAMBDA, ge=0, le=100)
    """The weight of contradiction there."""
    signals: Annotated[tuple[str, ...], NoDecode] = ()
    """Further signals to read and record."""
    policy: PolicyName | None = None
    """By default `guarded`, or `calibrated` with a calibration."""
    threshold: float | None = None
    """The method's score, for 20 samples, from which the gate abstains."""
    risk_threshold: float = Field(RISK_THRESHOLD, gt=0, le=VETOED_RISK)
    """The risk from which `guarded` abstains."""
    calibration: Path | None = None
    """A file from `calibrate`, also looked for in the models folder."""

    data_dir: Path = Path("data")
    """The folder of the SQLite audit store."""
    database_url: SecretStr | None = None
    """A `postgresql://` URL to use in its place."""
    keep_frames: bool = False
    """Keep frames for reviewers."""
    frame_retention_days: float = Field(30, gt=0, le=36_500)
    """When a kept frame is deleted."""

    api_keys: Annotated[tuple[SecretStr, ...], NoDecode] = ()
    """Callers' keys."""
    reviewer_keys: Annotated[tuple[SecretStr, ...], NoDecode] = ()
    """Reviewers' keys, each alone or after a name, as in `Reviewer A: KEY`."""
    allow_no_keys: bool = False
    """Serve beyond loopback without callers' keys."""
    published_on: str | None = None
    """In a container, the host's address for the port. It decides whether keys are needed."""
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    """Origins whose pages may ask, or `*`."""

    view_check: ViewCheck = "endoscope"
    """Which frames count as having no view: live ones, and those that a specialist checks."""
    max_age_seconds: float = Field(10, ge=0.1, le=600)
    """The oldest live answer that may be shown."""
    stream_ca_file: FilePath | None = None
    """A PEM file of the authorities to trust for `rtsps://`, in place of the system's."""
    max_sessions: int = Field(4, ge=0, le=256)
    """Live sessions at once."""
    max_pending: int = Field(8, ge=1, le=1024)
    """Requests admitted at once."""
    max_batch: int = Field(4, ge=1, le=32)
    """Waiting requests decoded together."""
    deadline_seconds: float = Field(30, ge=0.01, le=3600)
    """The time allowed for a request."""
    stuck_seconds: float = Field(30, ge=0.1, le=3600)
    """Work this far past its deadline ends the process."""
    drain_seconds: int = Field(20, ge=0, le=3600)
    """How long SIGTERM waits for requests."""
    chat_errors_as_replies: bool = False
    """Send chat errors as replies, for clients that hide errors."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least level logged."""

    @field_validator(
        "profile", "dtype", "aligner_dtype", "method", "policy", "log_level", "view_check", mode="before"
    )
    @classmethod
    def _any_letter_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("models_dir", "data_dir", "calibration", "names")
    @classmethod
    def _from_home(cls, value: Path | None) -> Path | None:
        return value and value.expanduser()

    @field_validator("api_keys", "reviewer_keys", "cors_origins", "signals", "withhold", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return list(filter(None, map(str.strip, value.split(",")))) if isinstance(value, str) else value

    @field_validator("withhold")
    @classmethod
    def _in_lower_case(cls, types: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted({each.strip().casefold() for each in types}))

    @field_validator("api_keys", "reviewer_keys", "backbone_api_key")
    @classmethod
    def _fit_a_header(cls, value: Any, field: ValidationInfo) -> Any:
        keys = value if isinstance(value, tuple) else filter(None, [value])
        if not all(fits_a_header(key, may_be_named=field.field_name == "reviewer_keys") for key in keys):
            raise ValueError("A key may hold only ASCII letters, digits and punctuation, and no spaces")
        return value

    @field_validator("cors_origins")
    @classmethod
    def _are_origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        """As browsers send them: in lower case, without a path or the scheme's own port."""
        origins = tuple(
            re.sub(r"^(http:.*):80$|^(https:.*):443$", r"\1\2", o.lower().rstrip("/")) for o in origins
        )
        if not all(re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/\s*]+", origin) for origin in origins):
            raise ValueError("Each must be like https://ui.example or http://localhost:3000, without a path")
        return origins

    @field_validator("backbone_url")
    @classmethod
    def _is_a_base_url(cls, value: str | None) -> str | None:
        if value is None:
            return None
        url = urlsplit(value := value.strip().rstrip("/"))
        if (
            url.scheme not in {"http", "https"}
            or not url.hostname
            or url.port == 0
            or not value.endswith("/v1")
        ):
            raise ValueError("It must start with http:// or https:// and end in /v1")
        if url.username or url.password:
            raise ValueError(f"Put the credentials in {PREFIX}BACKBONE_API_KEY, not in the URL")
        return value

    @model_validator(mode="after")
    def _no_caller_is_a_reviewer(self) -> Self:
        if set(map(key_digest, self.api_keys)) & set(map(key_digest, self.reviewer_keys)):
            raise ValueError(
                f"A key is in both {PREFIX}API_KEYS and {PREFIX}REVIEWER_KEYS, so a caller could read "
                "withheld answers. A reviewer's key may also ask"
            )
        return self

    @model_validator(mode="after")
    def _a_calibration_decides_alone(self) -> Self:
        if self.calibration is None and self.policy == "calibrated":
            raise ValueError(f"{PREFIX}POLICY=calibrated needs a file in {PREFIX}CALIBRATION")
        others = {
            "POLICY": self.policy not in {None, "calibrated"},
            "THRESHOLD": self.threshold is not None,
            "RISK_THRESHOLD": self.risk_threshold != RISK_THRESHOLD,
            "EARLY_STOPPING": self.early_stopping,
        }
        if self.calibration is not None and (given := [name for name, is_set in others.items() if is_set]):
            raise ValueError(f"{PREFIX}{given[0]} would void the bound of {PREFIX}CALIBRATION: unset one")
        return self

    @model_validator(mode="after")
    def _threshold_is_in_range(self) -> Self:
        method = METHODS[self.method]
        n = len(PERTURBATIONS) if PERTURBED in method.needs else self.samples
        lowest, highest = (bound - method.offset(n) for bound in method.score_range(n))
        if self.threshold is not None and not lowest < self.threshold < highest:
            raise ValueError(
                f"{PREFIX}THRESHOLD must lie between {lowest:.3f} and {highest:.3f} for {self.method}: "
                "outside that range the gate would always answer or always abstain"
            )
        return self

    def with_profile(self, default: Profile) -> Self:
        """These settings with the profile and every model named."""
        profile = self.profile or default
        models = {name: getattr(self, name) or model for name, model in PROFILE_MODELS[profile].items()}
        if self.backbone_url:
            models["backbone"] = self.backbone  # if empty, the server is asked
        return self.model_copy(update={"profile": profile, **models})

    def without_calibration(self) -> Self:
        """For the commands that make one, which must run whether or not the file in use is sound."""
        return self.model_copy(update={"calibration": None, "policy": None})

    @property
    def reviewer_names(self) -> dict[str, str]:
        return names_by_key_id(self.reviewer_keys)

    @property
    def database_address(self) -> str | None:
        return self.database_url.get_secret_value() if self.database_url else None

    @property
    def frame_cache_bytes(self) -> int:
        if not self.fast_paths:
            return 0
        default = PROFILE_FRAME_CACHE_MB[self.profile or "cpu"]
        return MIB * (default if self.frame_cache_mb is None else self.frame_cache_mb)

    @property
    def sampling(self) -> Sampling:
        temperatures = (self.answer_temperature, *[self.temperature] * self.samples)
        limits = self.top_k, self.top_p, self.max_new_tokens
        return Sampling(temperatures, *limits, self.seed, thinking_tokens=self.thinking_tokens)

    @property
    def weighting(self) -> Weighting:
        return Weighting(self.qa_snne_beta, self.qa_snne_gamma, self.qa_snne_lambda)

    @property
    def rules(self) -> str:
        rules, own = rules_version(self.min_odds, self.withhold), self.weighting
        changed = f", beta {own.beta:g}, gamma {own.gamma:g}, lambda {own.lambda_:g}"
        return rules if own == Weighting() else rules + changed

    @property
    def aligner_models(self) -> dict[str, str]:
        return {role: getattr(self, f"{role}_model") for role in ROLES}

    @property
    def policy_name(self) -> PolicyName:
        return self.policy or ("calibrated" if self.calibration else "guarded")
