"""`compact` as a backbone. It chooses among the answers that it was taught, so each has an exact chance."""

from dataclasses import replace
from pathlib import Path

import torch
from PIL.Image import Image
from torch import Tensor

from vqagate.core.backbone import Completion, FastPath
from vqagate.core.generation import PREMISES, REGIONS, Detection, Generation
from vqagate.core.repertoire import Repertoire
from vqagate.core.sampling import Sampling
from vqagate.data.media.drawn import drawn_frame
from vqagate.language.premises import says_absent
from vqagate.language.things import Things
from vqagate.models.runtime.loading import Loader
from vqagate.models.tuned.assembly import read_tensors, restore
from vqagate.models.tuned.backbone import TunedBackbone
from vqagate.models.tuned.compact import CompactNetwork, Findings, Rows
from vqagate.models.tuned.detecting import detections
from vqagate.models.tuned.manifest import WEIGHTS_FILE, Manifest
from vqagate.models.tuned.reading import Choices, region_of, whole_choices
from vqagate.models.tuned.sure_part import offered
from vqagate.models.tuned.tuned_encoder import DEPTHS_READ, TunedEncoder, untuned
from vqagate.scoring.tokens import words

_UNTAUGHT = "I cannot answer that question."


class CompactBackbone(TunedBackbone):
    sampler_path = "exact"
    repertoire: Repertoire

    def __init__(self, folder: Path, manifest: Manifest, loader: Loader, cache_bytes: int) -> None:
        super().__init__(folder, manifest, loader, cache_bytes)
        design, self._things = manifest.design, Things(self.repertoire.things)
        self._encoder: TunedEncoder | None = None
        self._proofs: list[FastPath] = []
        width = self._frames.width * (len(design.layers) or DEPTHS_READ)
        self.network = CompactNetwork(self.repertoire, design.grid, width, design.members)
        if design.tuned_blocks:
            self.network.encoder = self._encoder = TunedEncoder(self._frames, design.tuned_blocks)
        restore(self.network.to(loader.device).eval(), read_tensors(folder / WEIGHTS_FILE))
        if self._encoder:
            self._proofs = self._encoder.prepare_to_serve(loader, self._trial)
        else:
            _set_floors_of_format_2(self.repertoire, self.network.priors)
        self.supplies |= {PREMISES, REGIONS} if self.repertoire.located else {PREMISES}
        self.detects = self.repertoire.detectable
        self.trial_question = self.repertoire.questions[0].text
        self._last: tuple[Tensor, int, Findings, Choices] | None = None

    @property
    def fast_paths(self) -> list[FastPath]:
        return [replace(each, detail=f"In the image encoder. {each.detail}") for each in self._proofs]

    def answer(self, frame: Image, question: str, sampling: Sampling) -> list[Completion]:
        sampling.deadline.check()
        if (taught := self.repertoire.number_of(question)) is None:
            return [Completion(_UNTAUGHT)] * len(sampling.temperatures)
        return self._read(frame, taught)[1].completions(sampling)

    def sight(self, frame: Image, question: str, answer: str) -> Generation:
        if (taught := self.repertoire.number_of(question)) is None:
            return Generation(
                premises=[], regions=[] if self.repertoire.located else None, selector=self.selector
            )
        (findings, choices), known = self._read(frame, taught), self.repertoire
        asked, names = known.questions[taught], known.things
        is_absence = answer == asked.if_absent or says_absent(answer)
        found = [it for it in self._things.mask(answer).things if findings.presence[0, names.index(it)] > 0]
        shown = (
            [] if is_absence else [it for it in dict.fromkeys([asked.subject, *found]) if it in known.located]
        )
        heat = findings.heat[0].unflatten(0, self._design.grid)
        regions = [region_of(name, heat[..., names.index(name)]) for name in filter(None, shown)]
        return choices.sight.model_copy(
            update={"regions": regions if known.located else None, "selector": self.selector}
        )

    def detect(self, frame: Image) -> list[Detection]:
        patches = self._patches(frame)
        distance = float(self._range.distance(patches))
        return list(detections(self._find(patches, 0)[0], self.repertoire, self._design.grid, distance))

    @torch.inference_mode()
    def _encode_frame(self, fitted: Image) -> Tensor:
        """The features that the members read, and then those that the range reads."""
        if self._encoder is None:
            patches = super()._encode_frame(fitted)
            plain = patches[..., -self._frames.width :].float()
        else:
            shared = self._encoder.shared([fitted])
            patches, plain = self._encoder.tuned(shared), untuned(shared)
        return torch.cat([self.network.features(patches), plain], dim=-1)

    @torch.inference_mode()
    def _find(self, patches: Tensor, taught: int) -> tuple[Findings, Rows]:
        rows = Rows(*torch.tensor([[0], [taught], [1]], device=patches.device))
        return self.network(patches[..., : -self._frames.width], rows), rows

    def _trial(self) -> Tensor:
        patches = self._encode_frame(self._frames.fit(drawn_frame(), self._design.grid))
        return self._find(patches, 0)[0].heat.flatten(1)

    def _read(self, frame: Image, taught: int) -> tuple[Findings, Choices]:
        """The last is kept, because the gate asks for an answer and then for what it rests on."""
        patches = self._patches(frame)
        if self._last is None or self._last[0] is not patches or self._last[1] != taught:
            found, rows = self._find(patches, taught)
            distances = self._range.distance(patches).tolist()
            [whole] = whole_choices(self.network, self.repertoire, found, rows, distances)
            self._last = patches, taught, found, offered(whole, self.repertoire, taught)
        return self._last[2:]


def _set_floors_of_format_2(repertoire: Repertoire, priors: Tensor) -> None:
    """It fitted none. The usual one of a yes and a no is served only if the frame makes it likelier still."""
    for taught, logits in zip(repertoire.questions, priors.mean(dim=0), strict=True):
        texts = list(taught.answers.values())
        if sorted(words(text)[:1] for text in texts) == [["no"], ["yes"]] and not taught.if_absent:
            usual = logits[:2].double().softmax(0) * (1 - repertoire.kinds[taught.kind].novelty)
            taught.floors = {texts[int(usual.argmax())]: float(usual.max())}
