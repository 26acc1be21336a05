"""A fast path for DeBERTa-v2 and -v3 on short texts."""

from typing import Any


def narrow_relative_positions(model: Any) -> None:
    """Give each attention layer only the relative positions that the batch can reach.

    The stock layer projects all 512 position embeddings and copies them for every pair, which costs
    more than a short pair itself. A text of L tokens reads only the 2L around the centre.
    """
    if model.config.model_type != "deberta-v2" or not model.config.relative_attention:
        return
    for layer in model.base_model.encoder.layer:
        layer.attention.self.register_forward_pre_hook(_narrow, with_kwargs=True)


def _narrow(attention: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    embeddings = kwargs["rel_embeddings"]  # [2 * centre, hidden]
    centre = len(embeddings) // 2
    span = min(args[0].shape[1], centre)
    attention.pos_ebd_size = span
    return args, {**kwargs, "rel_embeddings": embeddings[centre - span : centre + span]}
