"""`compact`'s network: small members that find things in a frame, and read each answer from those."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu

from vqagate.core.repertoire import Repertoire

FEATURES = 256  # of a patch, after the encoder's layers are projected
_WIDTH = 64
_PEAK_PATCHES = 4
_DROP = 0.3
IMPOSSIBLE = -1e4


class Rows(NamedTuple):
    """Parallel arrays, one entry a question."""

    frame: Tensor
    question: Tensor  # its place in the repertoire
    side: Tensor  # 1, or −1 to answer as for the mirror image


class Findings(NamedTuple):
    heat: Tensor  # [frames, patches, things], as logits
    contrast: Tensor  # [frames, things]: how far each one's hottest patches stand out
    presence: Tensor  # [frames, things], as logits
    answers: Tensor  # [rows, answers], as logits, given that the row's subject is there
    priors: Tensor  # [rows, answers]: the part of those that owes nothing to the frame


class Layout(nn.Module):
    """What the repertoire fixes, as tensors."""

    kind: Tensor  # [questions]
    subject: Tensor  # [questions]; −1 without one
    offered: Tensor  # [questions, most answers]: each answer's place among the outputs, and then −1
    names: Tensor  # [outputs, things]: 1 where an inventory's answer names the thing
    reads_scene: Tensor  # [kinds]: 0 where the answer follows from the detections alone
    reads_place: Tensor  # [kinds]
    places: Tensor  # [patches, 2]: x and y, from −1 to 1

    def __init__(self, repertoire: Repertoire, grid: tuple[int, int]) -> None:
        super().__init__()
        number, asked = {name: at for at, name in enumerate(repertoire.things)}, repertoire.questions
        offered = [torch.tensor(list(each.answers), dtype=torch.long) for each in asked]
        names = torch.zeros(1 + max(max(each.answers, default=0) for each in asked), max(1, len(number)))
        for kind in repertoire.kinds:
            for output, listed in kind.lists.items():
                names[output, [number[name] for name in listed]] = 1
        y, x = torch.meshgrid([(2 * torch.arange(size) + 1) / size - 1 for size in grid], indexing="ij")
        tensors = {
            "kind": torch.tensor([each.kind for each in asked]),
            "subject": torch.tensor([number.get(each.subject or "", -1) for each in asked]),
            "offered": nn.utils.rnn.pad_sequence(offered, batch_first=True, padding_value=-1),
            "names": names,
            "reads_scene": torch.tensor([float(not each.from_detections) for each in repertoire.kinds]),
            "reads_place": torch.tensor([float(each.is_place) for each in repertoire.kinds]),
            "places": torch.stack([x, y], dim=-1).flatten(0, 1),
        }
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor, persistent=False)
        self.grid = grid


class Member(nn.Module):
    def __init__(self, layout: Layout, features: int) -> None:
        super().__init__()
        (outputs, things), kinds = layout.names.shape, len(layout.reads_scene)
        self.embed = nn.Linear(features, _WIDTH)
        self.neighbours = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, groups=_WIDTH)
        self.mix = nn.Linear(_WIDTH, _WIDTH)
        self.surroundings = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=2, dilation=2, groups=_WIDTH)
        self.detect = nn.Linear(_WIDTH, things)
        nn.init.constant_(self.detect.bias, -4)  # most patches show nothing
        self.peak_scale = nn.Parameter(torch.full((things,), 1.5))
        self.peak_shift = nn.Parameter(torch.full((things,), 2.0))
        self.context = nn.Parameter(torch.zeros(_WIDTH, things))
        self.queries = nn.Parameter(0.1 * torch.randn(kinds, _WIDTH))  # where to look without a subject
        self.list_scale = nn.Parameter(torch.tensor(0.7))
        # Each answer's weights on the subject's look, the scene's, what is present, how much, and where.
        self.outputs = nn.Parameter(0.01 * torch.randn(outputs, 2 * _WIDTH + things + 2 + 4))

    def forward(self, patches: Tensor, rows: Rows, layout: Layout, priors: Tensor) -> Findings:
        """`patches` is [frames, patches, features], and `priors` is as `layout.offered`, in logits."""
        # Whole features are dropped, so that no member leans on a few that mark the training operations.
        kept = dropout(patches.new_ones(patches.shape[-1]), _DROP, self.training)
        hidden = gelu(nn.functional.linear(patches, self.embed.weight * kept, self.embed.bias))
        hidden = hidden + _convolved(self.neighbours, hidden, layout.grid)  # [frames, patches, width]
        hidden = hidden + _convolved(self.surroundings, gelu(self.mix(hidden)), layout.grid)
        heat, scene = self.detect(hidden), hidden.mean(dim=1)
        peaks = heat.topk(min(_PEAK_PATCHES, heat.shape[1]), dim=1).values.mean(dim=1)
        presence = (
            self.peak_scale * peaks + self.peak_shift + dropout(scene, _DROP, self.training) @ self.context
        )

        frame, kind, subject = rows.frame, layout.kind[rows.question], layout.subject[rows.question]
        has_subject, own = (subject >= 0)[:, None], subject.clamp(min=0)
        kinds, kind_of_row = kind.unique(return_inverse=True)
        attention = torch.cat([heat.mT, self.queries[kinds] @ hidden.mT], dim=1).softmax(dim=-1)
        looked = torch.where(subject >= 0, own, heat.shape[-1] + kind_of_row)
        mirror = torch.stack([rows.side, torch.ones_like(rows.side)], dim=1).repeat(1, 2)
        centres = attention @ torch.cat([layout.places, (8 * layout.places).tanh()], dim=1)
        centre = centres[frame, looked] * mirror  # [rows, 4]
        where = 3 * torch.cat([(8 * centre[:, :2]).tanh(), centre[:, 2:]], dim=1)
        looks = torch.cat([(attention @ hidden)[frame, looked], scene[frame]], dim=1)
        # Two of a thing spread its heat, which a count can read.
        spread = torch.special.entr(attention.clamp(min=1e-9)).sum(dim=-1)[frame, looked] - 2
        amounts = torch.stack([spread, presence[frame, own].detach().tanh()], dim=1) * has_subject
        seen = torch.cat(
            [dropout(looks, _DROP, self.training), 4 * presence.sigmoid()[frame] - 2, amounts], dim=1
        )
        reads_scene = layout.reads_scene[kind][:, None]
        features = torch.cat([seen * reads_scene, where * layout.reads_place[kind][:, None]], dim=1)

        offered = layout.offered[rows.question]
        scores = features @ self.outputs.T + self.list_scale * (presence @ layout.names.T)[frame]
        answers = scores.gather(1, offered.clamp(min=0)) + priors[rows.question]
        answers = answers.masked_fill(offered < 0, IMPOSSIBLE)
        return Findings(heat, peaks - heat.mean(dim=1), presence, answers, priors[rows.question])


def _convolved(layer: nn.Conv2d, hidden: Tensor, grid: tuple[int, int]) -> Tensor:
    image: Tensor = layer(hidden.unflatten(1, grid).permute(0, 3, 1, 2))
    return image.permute(0, 2, 3, 1).flatten(1, 2)


class CompactNetwork(nn.Module):
    encoder: nn.Module  # from format 3. Its builder adds it, so that the tuned blocks are saved with the rest
    projection: Tensor  # [width, features]
    priors: Tensor  # [members, questions, most answers]: how common each answer is, in logits
    # The rest is fitted afterwards, on each member's answers to the cases that it did not see.
    trust: Tensor  # [2, kinds]: in what the frame adds to an answer's logit, and in its prior
    presence_scale: Tensor  # [things]
    presence_shift: Tensor  # [things]
    benefit_of_doubt: Tensor  # []: added to the presence of a thing that a question takes for granted

    def __init__(self, repertoire: Repertoire, grid: tuple[int, int], width: int, members: int) -> None:
        super().__init__()
        self.layout = layout = Layout(repertoire, grid)
        features, things = min(FEATURES, width), layout.names.shape[1]
        self.members = nn.ModuleList(Member(layout, features) for _ in range(members))
        for name, tensor in {
            "projection": torch.zeros(width, features),
            "priors": torch.zeros(members, *layout.offered.shape),
            "trust": torch.ones(2, len(layout.reads_scene)),
            "presence_scale": torch.ones(things),
            "presence_shift": torch.zeros(things),
            "benefit_of_doubt": torch.zeros(()),
        }.items():
            self.register_buffer(name, tensor)

    def features(self, patches: Tensor) -> Tensor:
        """Less the frame's own mean, which carries an operation's light and tissue more than its content."""
        projected = patches.float() @ self.projection
        return projected - projected.mean(dim=-2, keepdim=True)

    def by_member(self, number: int, features: Tensor, rows: Rows) -> Findings:
        findings: Findings = self.members[number](features, rows, self.layout, self.priors[number])
        return findings

    def forward(self, features: Tensor, rows: Rows) -> Findings:
        each = [self.by_member(number, features, rows) for number in range(len(self.members))]
        mean = Findings(*(torch.stack(parts).mean(dim=0) for parts in zip(*each, strict=True)))
        return self.rescaled(mean, rows)

    def rescaled(self, findings: Findings, rows: Rows) -> Findings:
        heat, contrast, presence, answers, priors = findings
        in_frame, in_prior = self.trust[:, self.layout.kind[rows.question], None]
        mixed = (in_frame * (answers - priors) + in_prior * priors).masked_fill(
            answers < IMPOSSIBLE / 2, IMPOSSIBLE
        )
        return Findings(heat, contrast, self.presence_scale * presence + self.presence_shift, mixed, priors)
