"""One training from start to end: fit, learn the range, fit the selector, measure."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import save
from torch import Tensor, nn

from vqagate.core.aligners import Aligners
from vqagate.core.files import write_file
from vqagate.core.repertoire import Repertoire
from vqagate.core.sampling import Sampling
from vqagate.data.datasets import check_frames
from vqagate.data.datasets.downloads.labelled import Progress
from vqagate.data.datasets.selection import groups, select
from vqagate.limits import MIB
from vqagate.models.local import LocalBackbone
from vqagate.models.runtime.files import weights_digest
from vqagate.models.runtime.loading import Loader
from vqagate.models.tuned.assembly import add_lora, build_network, learnt_state
from vqagate.models.tuned.encoders import FrameEncoder, QuestionEncoder
from vqagate.models.tuned.manifest import (
    RANGE_FILE,
    REPERTOIRE_FILE,
    SELECTOR_FILE,
    WEIGHTS_FILE,
    Base,
    Design,
    Manifest,
)
from vqagate.models.tuned.opening import open_backbone
from vqagate.training.accuracy import judged
from vqagate.training.attempts import Attempt, attempted
from vqagate.training.banks import FrameBank, QuestionBank
from vqagate.training.checkpoint import Checkpoint
from vqagate.training.compact_training import attempts_for_the_selector, compact_learner, fit_compact
from vqagate.training.folder import complete, open_folder
from vqagate.training.frames import FrameSampler, plain_frames
from vqagate.training.label_space import build_repertoire
from vqagate.training.loop import Learner, Trainer
from vqagate.training.lora_learner import LoraLearner
from vqagate.training.out_of_fold import calibrate
from vqagate.training.plan import Plan
from vqagate.training.prefix_learner import PrefixLearner
from vqagate.training.ranges import learn_range
from vqagate.training.selector import UNFITTED, selector_from
from vqagate.training.synthetic_questions import synthetic_questions
from vqagate.training.training_data import TrainingData, load_training_data


class _Trained(NamedTuple):
    model: nn.Module
    repertoire: Repertoire
    gist_of: Callable[[Path], Tensor]
    attempts: list[Attempt]  # of `compact`, on the cases that a member left out


@dataclass(frozen=True)
class Finetuning:
    plan: Plan
    folder: Path
    loader: Loader
    sampling: Sampling  # this and the aligners are the service's, whose signals the selector is fitted on
    aligners: Aligners
    track: Progress
    report: Callable[[str], None]

    @property
    def _trainable_loader(self) -> Loader:
        """A packed layer passes no gradient back."""
        return replace(self.loader, fast_paths=False)

    def run(self) -> Manifest:
        data, recipe = load_training_data(self.plan, self.report, self.track), self.plan.recipe
        splits = data.splits
        with open_folder(self.folder, data.description) as state:
            if isinstance(state, Manifest):
                self.report("This training has already finished.")
                return state
            rows = splits.training + splits.validation + splits.held_out
            check_frames(self.track(rows, "Checking frames", len(rows)))
            self.report(
                f"Training on {len(splits.training)} rows and validating on {len(splits.validation)}, with "
                f"{len(splits.held_out)} held out, on the {self.loader.device.type}."
            )
            design, attempts = self._train(data, state)
            names = ", ".join("/".join(each.resolve().parts[-2:]) for each in self.plan.datasets)
            facts = {"dataset_name": names, "names_cases": all(row.case for row in rows)}
            training, history = {**data.description, **facts}, state.progress.history
            manifest = Manifest(
                design=design,
                cases=splits.cases,
                seen_aliases=splits.seen_aliases,
                training=training,
                history=history,
            )

            # From the saved files, as the service will load them.
            backbone = open_backbone(self.folder, manifest, self.loader, self.plan.system_prompt, 64 * MIB)
            if not design.members:
                rows = select(splits.validation, recipe.measured_rows // 2)
                attempts = list(attempted(backbone, self.track(rows, "Answering", len(rows)), self.sampling))
            cases = len(groups([each.example for each in attempts]))
            selector = selector_from(
                self.track(attempts, "Fitting the selector", len(attempts)), cases, self.aligners
            )
            write_file(self.folder / SELECTOR_FILE, selector.model_dump_json(indent=2).encode())
            # A writing model's validation rows were answered above.
            unseen = splits.held_out or (splits.validation if design.members else [])
            if rows := select(unseen, recipe.measured_rows):
                attempts = list(attempted(backbone, self.track(rows, "Measuring", len(rows)), self.sampling))
            own = (each for each in attempts if not each.example.is_synthetic)
            return complete(self.folder, manifest, judged(own, selector, self.aligners, splits.training))

    def _train(self, data: TrainingData, checkpoint: Checkpoint) -> tuple[Design, list[Attempt]]:
        plan, recipe = self.plan, self.plan.recipe
        encoder = FrameEncoder.load(recipe.image_encoder, self._trainable_loader)
        design = Design(
            architecture=plan.architecture,
            image_encoder=self._base(recipe.image_encoder),
            question_encoder=None,
            language_model=None,
            grid=data.grid(recipe.patches),
            system_prompt=plan.system_prompt,
        )
        fit = self._fit_generative if plan.is_generative else self._fit_compact
        trained = fit(design, encoder, data, checkpoint)
        weights = {name: it.detach().cpu().contiguous() for name, it in learnt_state(trained.model).items()}
        files = {
            WEIGHTS_FILE: save(weights),
            RANGE_FILE: save(learn_range(data.splits.training, trained.gist_of)),
            REPERTOIRE_FILE: trained.repertoire.model_dump_json().encode(),
            SELECTOR_FILE: UNFITTED.model_dump_json().encode(),
        }
        for name, content in files.items():
            write_file(self.folder / name, content)
        return design, trained.attempts

    def _fit_compact(
        self, design: Design, encoder: FrameEncoder, data: TrainingData, checkpoint: Checkpoint
    ) -> _Trained:
        torch.manual_seed(self.plan.seed)
        learner = compact_learner(design, encoder, data, self.plan)
        predicted = fit_compact(learner, data, self.plan, checkpoint, self.folder, self.report, self.track)
        repertoire = learner.label_space.repertoire
        attempts = attempts_for_the_selector(calibrate(learner, predicted), repertoire, self.sampling)
        return _Trained(learner.model, repertoire, predicted.gists.__getitem__, attempts)

    def _fit_generative(
        self, design: Design, encoder: FrameEncoder, data: TrainingData, checkpoint: Checkpoint
    ) -> _Trained:
        plan, recipe, rows = self.plan, self.plan.recipe, data.splits.training
        name, loader = str(recipe.language_model), self._trainable_loader
        frames = FrameBank(encoder, design.grid)
        examples = rows + synthetic_questions(rows, data.labels, most=1)
        sampler = FrameSampler(examples, data.paraphrases, recipe.views, plan.mirror, plan.seed)
        learner: Learner
        if plan.architecture == "lora":
            torch.manual_seed(plan.seed)
            learner = LoraLearner(LocalBackbone.load(name, loader, design.system_prompt, adapt=add_lora))
        else:
            questions = QuestionEncoder.load(plan.question_encoder, loader.in_float32())
            design.question_encoder = self._base(plan.question_encoder)
            design.language_model = Base(name=name, weights="")
            torch.manual_seed(plan.seed)
            network = build_network(design, encoder, questions, self.folder, loader)
            learner = PrefixLearner(network, frames, QuestionBank(questions))
        design.language_model = self._base(name)
        for view in self.track(views := sampler.views, "Encoding frames", len(views)):
            if not frames.is_full:
                frames.patches(view)
        if isinstance(learner, PrefixLearner):
            learner.standardize(views)
        validation = plain_frames(data.splits.validation)
        validation = validation[:: -(-len(validation) // recipe.validation_frames)]
        Trainer(learner, plan, checkpoint, self.folder, self.report).fit(sampler, validation)
        return _Trained(
            learner.model, build_repertoire(examples, data.labels, data.paraphrases), frames.gist, []
        )

    def _base(self, name: str) -> Base:
        """A model that is on disk by now. A folder is named in full, so that it is found from anywhere."""
        folder = self.loader.files.fetched(name)
        given = Path(name).expanduser()
        return Base(name=str(given.absolute()) if given.is_dir() else name, weights=weights_digest(folder))
