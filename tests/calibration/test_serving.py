"""A calibration in the service: whose it is, what states its bound, and drift."""

import json
import math
import shlex

import pytest
from prometheus_client.parser import text_string_to_metric_families
from structlog.testing import capture_logs
from typer.testing import CliRunner

from tests.support.calibrations import OPPOSITE, calibration, honest_run
from tests.support.images import scene
from tests.support.paths import CASES, ROOT
from tests.support.service import ask, serving
from tests.support.video import tissue
from tests.support.weightless import ANSWER, QUESTION, ScriptedBackbone, built_gate
from vqagate import Gate
from vqagate.calibration.drift import FEWEST
from vqagate.cli import app
from vqagate.config import wiring
from vqagate.config.description import bound_part
from vqagate.config.loading import load_settings
from vqagate.config.policies import Policies
from vqagate.config.settings import Settings
from vqagate.core.errors import DataError, SetupError
from vqagate.data.calibration_file import read_calibration
from vqagate.language import rules
from vqagate.language.vocabulary import table

NEW_IN_FORMAT_3 = {"promise", "operations", "fitted_on"}
BODY = {"question": QUESTION, "answer": ANSWER, "samples": [ANSWER] * 20}


@pytest.fixture
def path(calibrate, configuration, tmp_path):
    assert calibrate(honest_run(200, 40, configuration=configuration))[0] == 0
    return tmp_path / "calibration.json"


def test_the_bound_is_stated_for_a_frame_and_never_for_samples_made_elsewhere(path):
    with serving(gate=built_gate(Settings(calibration=path)), calibration=path) as client:
        info, decision = client.get("/v1/info").json(), ask(client).json()
        scored = [
            client.post("/v1/score", json=BODY | {"policy": name}).json() for name in (None, "calibrated")
        ]
    assert (info["policy"], info["calibration"]["configuration_recorded"]) == ("calibrated", True)
    assert decision["answer"] == ANSWER
    assert decision["certificate"].items() <= info["calibration"].items()
    assert (decision["certificate"]["max_risk"], decision["certificate"]["scope"]) == (0.1, "new-cases")
    assert [(each["answer"], "certificate" in each) for each in scored] == [(ANSWER, False)] * 2


def test_a_file_without_a_configuration_decides_but_states_no_bound(calibrate, tmp_path):
    calibrate(honest_run(200, 40))
    path = tmp_path / "calibration.json"
    with serving(gate=built_gate(Settings(calibration=path)), calibration=path) as client:
        assert client.get("/v1/info").json()["calibration"]["configuration_recorded"] is False
        assert "certificate" not in ask(client).json()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("system_prompt", "Be brief."),
        ("samples", 10),
        ("temperature", 0.7),
        ("answer_temperature", 0.0),
        ("top_p", 0.8),
        ("max_new_tokens", 32),
        ("thinking_tokens", 500),
        ("entailment_model", "another/model"),
        ("multilingual_model", "another/model"),
    ],
)
def test_another_setting_is_refused_by_name(path, name, value):
    with pytest.raises(SetupError, match=f"{name} was"):
        built_gate(Settings(calibration=path, **{name: value}))


@pytest.mark.parametrize(("attribute", "named"), [("fingerprint", "weights"), ("precision", "precision")])
def test_other_weights_under_the_same_name_are_refused(path, monkeypatch, attribute, named):
    monkeypatch.setattr(ScriptedBackbone, attribute, "changed")
    with pytest.raises(SetupError, match=f'{named} was .* and is now "changed"'):
        built_gate(Settings(calibration=path))


def test_under_other_rules_the_thresholds_apply_without_a_bound_until_one_command_renews_it(path):
    path.write_text(path.read_text().replace(Settings().rules, "1"))
    with capture_logs() as logs:
        gate = built_gate(Settings(calibration=path))
    with serving(gate=gate, calibration=path) as client:
        info, decision = client.get("/v1/info").json()["calibration"], ask(client).json()
    assert (decision["answer"], "certificate" in decision) == (ANSWER, False)
    assert decision["risk"]["threshold"] == read_calibration(path).thresholds["all"]
    assert (info["max_risk"], "at most" in json.dumps(info)) == (None, False)
    assert info["renew_with"] in logs[0]["note"]

    assert CliRunner().invoke(app, shlex.split(info["renew_with"])[1:]).exit_code == 0
    assert built_gate(Settings(calibration=path)).setup.calibration.certificate.max_risk == 0.1


@pytest.mark.parametrize("name", ["examples", "languages", "replies", "vocabulary"])
def test_the_rules_follow_each_word_list_and_the_settings_that_act_as_rules(name, monkeypatch):
    version = rules.rules_version.__wrapped__
    before = version(0.95, ())
    assert len({before, version(0.9, ()), version(0.95, ("safety",))}) == 3
    monkeypatch.setitem(table(name), "added", ["a word"])
    assert version(0.95, ()) != before


def test_the_same_weights_in_another_folder_are_accepted(path):
    moved = {"backbone": "/elsewhere/model", "entailment_model": "/elsewhere/nli-deberta-v3-small"}
    assert built_gate(Settings(calibration=path, **moved)).setup.calibration.certificate is not None


def test_an_uncertified_file_is_refused(calibrate, tmp_path):
    calibrate(honest_run(20, 5))
    with pytest.raises(SetupError, match="certifies nothing"):
        built_gate(Settings(calibration=tmp_path / "calibration.json"))


@pytest.mark.parametrize("other", ["POLICY=paper", "THRESHOLD=-3.2", "RISK_THRESHOLD=0.4"])
def test_a_setting_that_would_void_the_bound_is_refused(monkeypatch, other):
    monkeypatch.setenv("VQAGATE_CALIBRATION", "calibration.json")
    monkeypatch.setenv(*f"VQAGATE_{other}".split("="))
    with pytest.raises(SetupError, match=other.split("=")[0]):
        load_settings()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a calibration file"),
        ("[" * 100_000, "not a calibration file"),
        ('{"version": 4}', "newer"),
        (json.dumps(calibration().model_dump() | {"thresholds": {"all": math.nan}}), "thresholds.all"),
        (json.dumps(calibration().model_dump() | {"confidence": None}), "confidence must be given"),
    ],
    ids=["empty", "nested", "newer", "nan", "no confidence"],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    (tmp_path / "file.json").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_calibration(tmp_path / "file.json")


def test_a_file_of_format_1_opens_whole_and_decides():
    path = CASES / "calibration-format-1.json"
    assert read_calibration(path).model_dump(mode="json") == json.loads(path.read_text())
    gate = built_gate(Settings(calibration=path))
    decision = gate.ask(scene(), QUESTION)
    assert (decision.answer, decision.certificate) == (ANSWER, None)
    assert "calibrate RUN.jsonl --max-risk 0.1 --confidence 0.95 --label" in gate.setup.calibration.renewal


def test_a_file_of_format_2_opens_whole_and_names_its_renewal():
    stored = ROOT / "tests/release/format-4/calibration.json"
    assert read_calibration(stored).model_dump(mode="json") == json.loads(stored.read_text())
    renewal = Policies.of(Settings(calibration=stored)).calibration.renewal
    assert renewal.startswith("vqagate calibrate all.jsonl --max-risk 0.3 --confidence 0.9 --label clinical")
    assert "--own-risk safety=0.25" in renewal


@pytest.mark.parametrize("scope", ["new-cases", "these-cases"])
def test_an_earlier_test_s_bound_is_not_stated_until_the_command_in_the_log_renews_it(path, scope):
    fields = {it: value for it, value in json.loads(path.read_text()).items() if it not in NEW_IN_FORMAT_3}
    path.write_text(json.dumps(fields | {"version": 2, "scope": scope}))
    with capture_logs() as logs:
        assert built_gate(Settings(calibration=path)).ask(scene(), QUESTION).certificate is None
    assert CliRunner().invoke(app, shlex.split(logs[0]["note"].split("with: vqagate")[1])).exit_code == 0
    assert built_gate(Settings(calibration=path)).ask(scene(), QUESTION).certificate.confidence == 0.95


def test_the_average_is_served_and_watched_without_a_confidence(calibrate, configuration, tmp_path):
    calibrate(honest_run(100, 20, configuration=configuration), "--promise", "average")
    path = tmp_path / "calibration.json"
    with serving(gate=built_gate(Settings(calibration=path)), calibration=path) as client:
        decision = ask(client).json()
        client.put(f"/v1/audit/decisions/{decision['id']}/mark", json={"verdict": "right"})
        promise, info = client.get("/v1/audit/promise").json(), client.get("/v1/info").json()["calibration"]
    assert decision["certificate"] == promise["certificate"]
    assert (decision["certificate"]["confidence"], info["confidence"], info["max_risk"]) == (None, None, 0.1)
    assert "--promise average" in read_calibration(path).renewal_command(path, ())


@pytest.mark.parametrize(
    ("fields", "serves_more"),
    [
        ({}, True),
        ({"configuration": None}, False),
        ({"version": 2}, False),
        ({"scored_with": {rules.RULES: "1"}}, False),
        ({"checks": []}, False),
    ],
    ids=["a bound", "no backbone", "an earlier test", "other rules", "no premises"],
)
def test_only_a_bound_lets_it_serve_more_than_the_default_policy(
    configuration, tmp_path, monkeypatch, fields, serves_more
):
    def served(conflicts, threshold):
        made = {
            "configuration": bound_part(configuration, False),
            "checks": ["premise"],
            "thresholds": {"all": threshold},
        }
        calibration(**made | fields).write(path := tmp_path / "file.json")
        replies = [ANSWER, *[OPPOSITE] * conflicts, *[ANSWER] * 20][:21]
        backbone = ScriptedBackbone(lambda _, question, __: replies if question == QUESTION else ["yes"])
        monkeypatch.setattr(wiring, "build_backbone", lambda _: backbone)
        with Gate(calibration=path) as gate, gate.session() as session:
            session.watch("grasper", QUESTION)
            live = [session.decide(tissue(step), step / 2)[0] for step in range(5)][-1]
            return [each.answer is not None for each in (gate.ask(scene(), QUESTION), live)]

    assert served(6, 0.9) == [serves_more] * 2
    assert (served(2, 0.9), served(2, 0.05)) == ([True] * 2, [False] * 2)


def test_drift_shows_when_live_scores_move(tmp_path):
    calibration(score_quantiles=[0.0, 0.1]).write(tmp_path / "file.json")
    conflicts = iter([0, 2] * FEWEST + [9] * 2 * FEWEST)

    def reply(*_):
        return [ANSWER, *[OPPOSITE] * next(conflicts), *[ANSWER] * 20][:21]

    def drift_after(requests):
        for _ in range(requests):
            ask(client)
        families = text_string_to_metric_families(client.get("/metrics").text)
        return next(family.samples[0].value for family in families if family.name == "vqagate_score_drift")

    with serving(ScriptedBackbone(reply), calibration=tmp_path / "file.json") as client:
        assert math.isnan(drift_after(2))
        assert drift_after(2 * FEWEST - 2) == 0
        assert drift_after(2 * FEWEST) == 0.5
