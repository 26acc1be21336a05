"""Whether a frame and a question are like those that a backbone was trained on."""

from dataclasses import dataclass

from torch import Tensor

# In format 1, a question is familiar above this, on a scale where the training questions are 1 and others 0.
QUESTION_FLOOR = 0.6


@dataclass(frozen=True)
class TrainedRange:
    """Frames are kept only as a mean and a covariance, so that no single frame is in the folder."""

    frame_mean: Tensor  # [width]
    frame_whitening: Tensor  # [width, width]
    frame_limit: Tensor  # []
    question_anchors: Tensor  # [anchors, width]: the meanings of questions inside and outside the range
    question_weights: Tensor  # [anchors, kinds of question]; in format 1, [anchors]

    def knows_frame(self, patches: Tensor) -> bool:
        """Of several layers, it reads the last."""
        distance = frame_distance(
            gist(patches)[-len(self.frame_mean) :], self.frame_mean, self.frame_whitening
        )
        return bool(distance <= self.frame_limit)  # false for NaN

    def knows_question(self, meaning: Tensor) -> bool:
        familiarity = closeness(meaning.cpu(), self.question_anchors) @ self.question_weights
        return bool(familiarity > QUESTION_FLOOR)


def gist(patches: Tensor) -> Tensor:
    """[..., patches, width] to [..., width]."""
    return patches.float().mean(dim=-2).cpu()


def frame_distance(gists: Tensor, mean: Tensor, whitening: Tensor) -> Tensor:
    """Mahalanobis distance."""
    distance: Tensor = ((gists - mean) @ whitening).norm(dim=-1)
    return distance


def closeness(meanings: Tensor, anchors: Tensor) -> Tensor:
    """A Gaussian kernel on the unit sphere. It fades far from every anchor, so the unknown is unfamiliar."""
    return (2 * (meanings @ anchors.T - 1)).exp()
