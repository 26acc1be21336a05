"""Prometheus metrics. Every label value comes from a fixed set, never from a request."""

from collections.abc import Callable, Collection
from functools import partial
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from vqagate.calibration.drift import WINDOW, Drift
from vqagate.core.backbone import FastPath
from vqagate.core.decision import Answerer, Decision, Reason
from vqagate.scoring.snne import PAPER_SAMPLES
from vqagate.signals.methods import METHODS

_OTHER_VETO = "signal_veto"  # a further signal words its own, and could word any number
_FAULTS = {
    "500": "internal_error model_error",
    "502": "backbone_failed",
    "503": "overloaded not_ready backbone_unfit audit_failed out_of_memory worker_stuck worker_stopped",
    "504": "deadline_passed",
}
# Buckets. For scores, the SNNE family on its 20-sample scale, then the entropies.
_SCORES = (*(step / 10 for step in range(-39, -28)), 0, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3)
_RISKS = (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1)
_SECONDS = (0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 30)


class Metrics:
    def __init__(self, routes: Collection[str], has_specialist: bool = False) -> None:
        # Only a gate of two models tells them apart, so that the series of any other stay as they are.
        self._has_specialist, where = has_specialist, ["route", *["answered_by"] * has_specialist]
        self.registry, self.recent_risks = CollectorRegistry(), Drift()
        self.calibrated: Callable[[], Answerer] = lambda: "backbone"  # the model whose risks may drift
        ProcessCollector(namespace="vqagate", registry=self.registry)
        gauge = partial(Gauge, namespace="vqagate", registry=self.registry)
        counter = partial(Counter, namespace="vqagate", registry=self.registry)
        histogram = partial(Histogram, namespace="vqagate", registry=self.registry)
        self.ready = gauge("ready", "1 when the gate can decide.")
        self.pending = gauge("pending_requests", "Requests admitted and not finished.")
        self.sessions = gauge("live_sessions", "Open live sessions.")
        self.live_frames = counter("live_frames", "Frames that live sessions received.")
        self.live_age = histogram("live_age_seconds", "Of a live decision's frame.", buckets=_SECONDS)
        self.probe_failing = gauge("probe_failing", "1 while the model server fails its probe.")
        self.store_failing = gauge("store_failing", "1 while the audit store refuses writes.")
        self.renewal_failing = gauge("renewal_failing", "1 while renewed keys or a calibration are refused.")
        self.drift = gauge("score_drift", f"How far the last {WINDOW} risks lie from the calibration's.")
        self.served_error = gauge("served_error", "Among reviewed answers, with its bounds.", ["figure"])
        self.certificate_broken = gauge("certificate_broken", "1 while a broken bound stops answers.")
        self._fast_path_failed = gauge("fast_path_failed", "1 where a proof failed.", ["model", "path"])
        self._decisions = counter("decisions", "Decisions, by first reason.", [*where, "outcome", "reason"])
        self._partial = counter("partial_answers", "Served answers that give only the sure part.", ["route"])
        self._errors = counter("errors", "Error replies, by cause.", ["status", "code"])
        self._scores = histogram("uncertainty_score", "For 20 samples.", [*where, "method"], buckets=_SCORES)
        self._risks = histogram("risk_score", "Risk scores.", where, buckets=_RISKS)
        self._stages = histogram("stage_seconds", "Time per stage.", [*where, "stage"], buckets=_SECONDS)
        # A series that starts at its first event hides that event from rate().
        for route, model, reason in product(routes, get_args(Answerer), ["none", *Reason, _OTHER_VETO]):
            self._decisions.labels(
                *self._where(route, model), "answer" if reason == "none" else "abstain", reason
            )
        for route in routes:
            self._partial.labels(route)
        for status, codes in _FAULTS.items():
            for code in codes.split():
                self._errors.labels(status, code)

    def count_decision(self, route: str, decision: Decision) -> None:
        reason = next((each if each in set(Reason) else _OTHER_VETO for each in decision.reasons), "none")
        where = self._where(route, decision.answered_by)
        self._decisions.labels(*where, decision.decision, reason).inc()
        if decision.partial:
            self._partial.labels(route).inc()
        if (uncertainty := decision.uncertainty) is not None:
            method = METHODS[uncertainty.method]
            offset = 0 if method.entropy_base else uncertainty.max - method.score_range(PAPER_SAMPLES)[1]
            self._scores.labels(*where, uncertainty.method).observe(uncertainty.score - offset)
        if decision.risk is not None and "score" in decision.timings_ms and reason != Reason.PROMISE_BROKEN:
            self._risks.labels(*where).observe(decision.risk.score)
            # The first's answers come from another model, and the second's risks from several frames.
            if route not in {"/v1/score", "/v1/live"} and decision.answered_by == self.calibrated():
                self.recent_risks.observe(decision.risk.score)
        for stage, milliseconds in decision.timings_ms.items():
            self._stages.labels(*where, stage).observe(milliseconds / 1000)

    def _where(self, route: str, model: Answerer | None) -> list[str]:
        return [route, model or ""] if self._has_specialist else [route]

    def note_fast_paths(self, paths: Collection[tuple[str, FastPath]]) -> None:
        failed = {(role, path.name) for role, path in paths if path.state == "failed"}
        for role, path in paths:
            self._fast_path_failed.labels(role, path.name).set((role, path.name) in failed)

    def count_error(self, status: int, code: str) -> None:
        self._errors.labels(str(status), code).inc()
