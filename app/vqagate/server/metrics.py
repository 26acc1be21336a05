"""Prometheus metrics. Every label value comes from a fixed set, never from a request."""

from collections.abc import Collection
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from vqagate.calibration.drift import WINDOW, Drift
from vqagate.core.backbone import FastPath
from vqagate.core.decision import Decision, Reason
from vqagate.scoring.snne import PAPER_SAMPLES
from vqagate.signals.methods import METHODS

_OTHER_VETO = "signal_veto"  # a further signal words its own, and could word any number
_FAULTS = {
    "500": "internal_error model_error",
    "502": "backbone_failed",
    "503": "overloaded not_ready backbone_unfit audit_failed out_of_memory worker_stuck worker_stopped",
    "504": "deadline_passed",
}
# The SNNE family on its 20-sample scale, then the entropies.
_SCORE_BUCKETS = (*(step / 10 for step in range(-39, -28)), 0, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3)
_RISK_BUCKETS = (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1)
_SECONDS_BUCKETS = (0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 30)


class Metrics:
    def __init__(self, routes: Collection[str]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="vqagate", registry=registry)
        self.ready = Gauge("vqagate_ready", "1 when the gate can decide.", registry=registry)
        self.pending = Gauge(
            "vqagate_pending_requests", "Requests admitted and not finished.", registry=registry
        )
        self.probe_failing = Gauge(
            "vqagate_probe_failing", "1 while the model server fails its probe.", registry=registry
        )
        self.store_failing = Gauge(
            "vqagate_store_failing", "1 while the audit store refuses writes.", registry=registry
        )
        self._fast_path_failed = Gauge(
            "vqagate_fast_path_failed",
            "1 where a fast path failed its proof, so that the plain path runs.",
            ["model", "path"],
            registry=registry,
        )
        self._decisions = Counter(
            "vqagate_decisions",
            "Decisions, by outcome and first reason.",
            ["route", "outcome", "reason"],
            registry=registry,
        )
        self._scores = Histogram(
            "vqagate_uncertainty_score",
            "Scores; those of the SNNE family are moved to the 20-sample scale.",
            ["route", "method"],
            buckets=_SCORE_BUCKETS,
            registry=registry,
        )
        self._risks = Histogram(
            "vqagate_risk_score", "Risk scores.", ["route"], buckets=_RISK_BUCKETS, registry=registry
        )
        self.recent_risks = Drift()
        self.drift = Gauge(
            "vqagate_score_drift",
            f"How far the last {WINDOW} risk scores lie from the calibration's, from 0 to 1.",
            registry=registry,
        )
        self._stages = Histogram(
            "vqagate_stage_seconds",
            "Time per stage of a decision.",
            ["route", "stage"],
            buckets=_SECONDS_BUCKETS,
            registry=registry,
        )
        self._errors = Counter(
            "vqagate_errors", "Error replies, by cause.", ["status", "code"], registry=registry
        )
        # A series that starts at its first event hides that event from rate().
        for route, labels in product(
            routes, [("answer", "none"), *(("abstain", reason) for reason in (*Reason, _OTHER_VETO))]
        ):
            self._decisions.labels(route, *labels)
        for status, codes in _FAULTS.items():
            for code in codes.split():
                self._errors.labels(status, code)

    def count_decision(self, route: str, decision: Decision) -> None:
        reason = next((each if each in set(Reason) else _OTHER_VETO for each in decision.reasons), "none")
        self._decisions.labels(route, decision.decision, reason).inc()
        if (uncertainty := decision.uncertainty) is not None:
            method = METHODS[uncertainty.method]
            offset = 0 if method.entropy_base else uncertainty.max - method.score_range(PAPER_SAMPLES)[1]
            self._scores.labels(route, uncertainty.method).observe(uncertainty.score - offset)
        if decision.risk is not None and Reason.NO_FRAME not in decision.reasons:
            self._risks.labels(route).observe(decision.risk.score)
            if route != "/v1/score":  # its answers come from another model
                self.recent_risks.observe(decision.risk.score)
        for stage, milliseconds in decision.timings_ms.items():
            self._stages.labels(route, stage).observe(milliseconds / 1000)

    def note_fast_paths(self, paths: Collection[tuple[str, FastPath]]) -> None:
        failed = {(role, path.name) for role, path in paths if path.state == "failed"}
        for role, path in paths:
            self._fast_path_failed.labels(role, path.name).set((role, path.name) in failed)

    def count_error(self, status: int, code: str) -> None:
        self._errors.labels(str(status), code).inc()
