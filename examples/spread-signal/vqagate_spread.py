"""A signal for vqagate: a model that is unsure gives samples of very different lengths."""

from statistics import fmean, pstdev

import vqagate


class Spread:
    name = "spread"
    needs = frozenset({"samples"})

    def read(self, evidence: vqagate.Evidence) -> vqagate.Reading:
        lengths = [len(sample) for sample in evidence.samples]
        spread = pstdev(lengths) / max(fmean(lengths), 1)
        return vqagate.Reading(score=spread, veto="lengths_vary" if spread > 2 else None)
