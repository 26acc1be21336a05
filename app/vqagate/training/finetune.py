"""One training from start to end: encode, fit, learn the range, measure."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from vqagate.core.limits import MIB
from vqagate.data.datasets import check_frames
from vqagate.data.datasets.selection import select
from vqagate.models.local import LocalBackbone
from vqagate.models.runtime.files import weights_digest
from vqagate.models.runtime.loading import Loader
from vqagate.models.tuned.assembly import add_lora, build_network, learnt_state
from vqagate.models.tuned.backbone import TunedBackbone
from vqagate.models.tuned.encoders import FrameEncoder, QuestionEncoder
from vqagate.models.tuned.manifest import RANGE_FILE, TOKENIZER_FILE, WEIGHTS_FILE, Base, Design, Manifest
from vqagate.training.accuracy import measure
from vqagate.training.banks import FrameBank, QuestionBank
from vqagate.training.checkpoint import Checkpoint
from vqagate.training.folder import complete, open_folder
from vqagate.training.frames import Curriculum, plain_frames
from vqagate.training.loop import Learner, Trainer
from vqagate.training.lora_learner import LoraLearner
from vqagate.training.material import Material, gather
from vqagate.training.plan import Plan
from vqagate.training.prefix_learner import PrefixLearner, learn_tokenizer
from vqagate.training.ranges import learn_range

Watch = Callable[[Iterable[Any], str, int], Iterator[Any]]


@dataclass(frozen=True)
class Finetuning:
    plan: Plan
    folder: Path
    loader: Loader
    watch: Watch
    report: Callable[[str], None]

    @property
    def _stock(self) -> Loader:
        """A packed layer passes no gradient back."""
        return replace(self.loader, fast_paths=False)

    def run(self) -> Manifest:
        material = gather(self.plan)
        splits = material.splits
        with open_folder(self.folder, material.description) as state:
            if isinstance(state, Manifest):
                self.report("This training has already finished.")
                return state
            rows = splits.training + splits.validation + splits.held_out
            check_frames(self.watch(rows, "Checking frames", len(rows)))
            self.report(
                f"Training on {len(splits.training)} rows and validating on {len(splits.validation)}, with "
                f"{len(splits.held_out)} held out, on the {self.loader.device.type}."
            )
            manifest = Manifest(
                design=self._train(material, state),
                cases=splits.cases,
                training=material.description
                | {
                    "dataset_name": "/".join(self.plan.dataset.resolve().parts[-2:]),
                    "names_cases": all(row.case for row in rows),
                },
                history=state.progress.history,
            )
            # From the saved files, as the service will load them.
            backbone = TunedBackbone(self.folder, manifest, self.loader, self.plan.system_prompt, 64 * MIB)
            rows = select(splits.measured, self.plan.recipe.measured_rows)
            accuracy = measure(backbone, self.watch(rows, "Measuring", len(rows)))
            return complete(self.folder, manifest, accuracy)

    def _train(self, material: Material, checkpoint: Checkpoint) -> Design:
        plan, recipe, splits = self.plan, self.plan.recipe, material.splits
        encoder = FrameEncoder.load(recipe.image_encoder, self._stock)
        frames = FrameBank(encoder, material.grid(recipe.patches))
        questions = QuestionBank(QuestionEncoder.load(plan.question_encoder, self._stock.in_float32()))
        training, final = (
            Curriculum(rows, material.paraphrases, recipe.views, plan.mirror, plan.seed)
            for rows in (splits.training, splits.final)
        )
        validation = plain_frames(splits.validation)
        validation = validation[:: -(-len(validation) // recipe.validation_frames)]
        design = Design(
            architecture=plan.architecture,
            image_encoder=self._base(recipe.image_encoder),
            question_encoder=self._base(plan.question_encoder),
            language_model=Base(name=recipe.language_model, weights="") if recipe.language_model else None,
            grid=frames.grid,
            system_prompt=plan.system_prompt,
        )
        torch.manual_seed(plan.seed)
        learner = self._learner(design, frames, questions, material, final)
        views = final.views[: frames.capacity]
        for view in self.watch(views, "Encoding frames", len(views)):
            frames.patches(view)
        if isinstance(learner, PrefixLearner):
            learner.standardize(training.views)

        Trainer(learner, plan, checkpoint, self.folder, self.report).fit(training, validation, final)
        weights = {name: it.detach().cpu().contiguous() for name, it in learnt_state(learner.model).items()}
        trained_range = asdict(learn_range(splits.final, frames, questions, material.paraphrases))
        # Not `save_file`, whose files only their owner can read: a container serves them as another user.
        for name, tensors in ((WEIGHTS_FILE, weights), (RANGE_FILE, trained_range)):
            (self.folder / name).write_bytes(save(tensors))
        language_model = self._base(recipe.language_model) if recipe.language_model else None
        return design.model_copy(update={"language_model": language_model})

    def _learner(
        self,
        design: Design,
        frames: FrameBank,
        questions: QuestionBank,
        material: Material,
        final: Curriculum,
    ) -> Learner:
        if design.language_model is None:
            learn_tokenizer(final.answers, self.folder / TOKENIZER_FILE)
        elif design.architecture == "lora":
            name, prompt = design.language_model.name, design.system_prompt
            return LoraLearner(LocalBackbone.load(name, self._stock, prompt, adapt=add_lora))
        network = build_network(design, frames.encoder, questions.encoder, self.folder, self._stock)
        return PrefixLearner(network, frames, questions, material.boxes)

    def _base(self, name: str) -> Base:
        """A model that is on disk by now. A folder is named in full, so that it is found from anywhere."""
        folder = self.loader.files.fetched(name)
        given = Path(name).expanduser()
        return Base(name=str(given.absolute()) if given.is_dir() else name, weights=weights_digest(folder))
