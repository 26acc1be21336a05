"""The gpu profile's models and `compact`'s encoders at full size, with random weights and no download."""

import itertools
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from vqagate.config.settings import PROFILE_MODELS, Settings

_WORDS = (
    "the a is are at on in of it there no yes and with near above most 2 , . ? hook grasper clip liver "
    "artery tissue top bottom left right where what visible located holding fills smooth pale"
)
_QWEN_MARKS = ("<|im_start|>", "<|vision_start|>", "<|image_pad|>", "<|video_pad|>", "<|vision_end|>")
_MARKS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "<|im_end|>", *_QWEN_MARKS)
_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }} {% for part in message.content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}"
    "{% endfor %}<|im_end|>{% endfor %}<|im_start|>assistant"
)
# Every tenth token ends a reply, so replies have 9 words on average, and the longest of 21 about 30.
_ENDS_EVERY = 10
_TINY = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def _tokenizer(size: int) -> Any:
    """A token a word. Every token reads as English, so that the checks take the replies seriously."""
    numbered = (f"{word}#{number}" for number, word in enumerate(itertools.cycle(_WORDS.split())))
    tokens = itertools.islice(itertools.chain(_MARKS, _WORDS.split(), numbered), size)
    words = Tokenizer(models.WordLevel({token: number for number, token in enumerate(tokens)}, "[UNK]"))
    words.normalizer, words.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    words.decoder = decoders.Sequence([decoders.Replace(Regex(r"#\d+"), ""), decoders.WordPiece()])
    words.add_special_tokens(list(_MARKS))
    names = ("pad_token", "unk_token", "cls_token", "sep_token", "eos_token")
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=words, model_max_length=32_768, **dict(zip(names, _MARKS, strict=False))
    )


def _sizes(width: int, layers: int, heads: int, tiny: bool) -> dict[str, Any]:
    return _TINY if tiny else dict(zip(_TINY, (width, 4 * width, layers, heads), strict=True))


def _qwen(tiny: bool) -> tuple[Any, Any]:
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [2, 3, 3] if tiny else [16, 24, 24]}
    text = _TINY if tiny else _sizes(2048, 36, 16, tiny) | {"intermediate_size": 11008}
    vision = {"depth": 32, "hidden_size": 1280, "intermediate_size": 3420, "num_heads": 16}
    if tiny:
        vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2}
    vocabulary, mark = 2000 if tiny else 151_936, _MARKS.index
    config = hf.Qwen2_5_VLConfig(
        text_config=text | {"vocab_size": vocabulary, "num_key_value_heads": 2, "rope_parameters": rope},
        vision_config=vision | {"out_hidden_size": text["hidden_size"]},
        image_token_id=mark("<|image_pad|>"),
        video_token_id=mark("<|video_pad|>"),
        vision_start_token_id=mark("<|vision_start|>"),
        vision_end_token_id=mark("<|vision_end|>"),
        tie_word_embeddings=False,  # tied and random, it would repeat one token
    )
    model = hf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    model.generation_config = hf.GenerationConfig(eos_token_id=list(range(100, vocabulary, _ENDS_EVERY)))
    processor = hf.Qwen2_5_VLProcessor(
        hf.Qwen2VLImageProcessor(), _tokenizer(vocabulary), hf.Qwen2VLVideoProcessor(), _TEMPLATE
    )
    return model, processor


def save_random_models(folder: Path, device: str, tiny: bool) -> None:
    """As a models folder, which also holds `image-encoder` and `question-encoder`."""
    torch.manual_seed(0)
    hf.logging.disable_progress_bar()
    names, words = PROFILE_MODELS["gpu"], _tokenizer(100)
    relative = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_biased_input": False}
    labels = {"id2label": dict(enumerate(["CONTRADICTION", "NEUTRAL", "ENTAILMENT"]))}

    def save(name: str, *parts: Any) -> None:
        for part in parts:
            part.save_pretrained(folder / Path(name).name)

    with torch.device(device):
        save(names["backbone"], *_qwen(tiny))
        large = hf.DebertaConfig(**_sizes(1024, 24, 16, tiny), **relative, **labels)
        save(names["entailment_model"], hf.DebertaForSequenceClassification(large), words)
        multilingual = Settings.model_fields["multilingual_model"].default
        save(multilingual, hf.BertModel(hf.BertConfig(**_sizes(384, 12, 12, tiny))), words)
        save("question-encoder", hf.BertModel(hf.BertConfig(**_sizes(384, 6, 12, tiny))), words)
        base = hf.Dinov2Config(**_sizes(768, 12, 12, tiny) | {"num_hidden_layers": 12})
        save("image-encoder", hf.Dinov2Model(base), hf.BitImageProcessor())
        # The service loads these two, but the default method runs neither.
        save(names["embedding_model"], hf.BertModel(hf.BertConfig(**_TINY)), words)
        reranker = hf.BertForSequenceClassification(hf.BertConfig(**_TINY, num_labels=1))
        save(names["cross_encoder_model"], reranker, words)
    torch.cuda.empty_cache()
