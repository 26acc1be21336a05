"""Tiny models with random weights, built from their real classes, with their real processors."""

from functools import partial

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from tests.support.images import noise

GEMMA_WINDOW = 8
_CONTROL = [
    *("<pad>", "<bos>", "<|im_start|>", "<|im_end|>", "<image>", "<|image|>", "<|python_tag|>"),
    *("<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"),
    *("<start_of_image>", "<end_of_image>", "<image_soft_token>"),
    *("<video>", "<img>", "</img>", "<fake_token_around_image>", "<global-img>"),
]
_ID = {token: 256 + number for number, token in enumerate(_CONTROL)}
STOP = _ID["<|im_end|>"]
_TEXT = {
    "vocab_size": 288,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "pad_token_id": _ID["<pad>"],
    "bos_token_id": _ID["<bos>"],
    "eos_token_id": STOP,
}
_VISION = {"hidden_size": 16, "intermediate_size": 16, "image_size": 28, "patch_size": 7}
_SIGLIP = _VISION | {"num_hidden_layers": 1, "num_attention_heads": 2}
_SQUARE = {"height": 28, "width": 28}


def tokenizer(**named_tokens):
    """One token a byte, and the control tokens."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    bytewise = Tokenizer(models.BPE({char: number for number, char in enumerate(alphabet)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    bytewise.add_special_tokens(_CONTROL)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=bytewise,
        pad_token="<pad>",
        bos_token="<bos>",
        eos_token="<|im_end|>",
        extra_special_tokens=named_tokens,
    )


def _template(image, on_system=""):
    return (
        "<bos>{% for message in messages %}{% if message.role == 'system' %}" + on_system + "{% endif %}"
        "<|im_start|>{{ message.role }}:{% for part in message.content %}"
        "{% if part.type == 'image' %}" + image + "{% else %}{{ part.text }}{% endif %}"
        "{% endfor %}<|im_end|>{% endfor %}<|im_start|>assistant:"
    )


def _qwen():
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    vision = {"depth": 2, "num_heads": 2, "out_hidden_size": 32, "fullatt_block_indexes": [1]}
    config = hf.Qwen2_5_VLConfig(
        text_config=_TEXT | {"rope_parameters": rope},
        vision_config=vision | {"hidden_size": 16, "intermediate_size": 16},
        image_token_id=_ID["<|image_pad|>"],
        video_token_id=_ID["<|video_pad|>"],
        vision_start_token_id=_ID["<|vision_start|>"],
        vision_end_token_id=_ID["<|vision_end|>"],
    )
    processor = hf.Qwen2_5_VLProcessor(
        hf.Qwen2VLImageProcessor(size={"shortest_edge": 56 * 56, "longest_edge": 12_845_056}),
        tokenizer(),
        hf.Qwen2VLVideoProcessor(),
        chat_template=_template("<|vision_start|><|image_pad|><|vision_end|>"),
    )
    return config, processor


def _qwen3():
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2]}
    vision = {"depth": 2, "num_heads": 2, "out_hidden_size": 32, "deepstack_visual_indexes": [0, 1]}
    config = hf.Qwen3VLConfig(
        text_config=_TEXT | {"rope_parameters": rope, "head_dim": 16},
        vision_config=vision | {"hidden_size": 16, "intermediate_size": 16, "num_position_embeddings": 16},
        image_token_id=_ID["<|image_pad|>"],
        video_token_id=_ID["<|video_pad|>"],
        vision_start_token_id=_ID["<|vision_start|>"],
        vision_end_token_id=_ID["<|vision_end|>"],
    )
    processor = hf.Qwen3VLProcessor(
        hf.Qwen2VLImageProcessor(size={"shortest_edge": 64 * 64, "longest_edge": 2**24}, patch_size=16),
        tokenizer(),
        hf.Qwen3VLVideoProcessor(),
        chat_template=_template("<|vision_start|><|image_pad|><|vision_end|>"),
    )
    return config, processor


def _smolvlm():
    config = hf.SmolVLMConfig(
        text_config=_TEXT | {"model_type": "llama"},
        vision_config=_SIGLIP,
        image_token_id=_ID["<image>"],
        pad_token_id=_ID["<pad>"],
    )
    processor = hf.SmolVLMProcessor(
        hf.SmolVLMImageProcessor(size={"longest_edge": 4 * 28}, max_image_size={"longest_edge": 28}),
        tokenizer(),
        hf.SmolVLMVideoProcessor(),
        image_seq_len=4,
        chat_template=_template("<image>"),
    )
    return config, processor


def _internvl(text="qwen2"):
    config = hf.InternVLConfig(
        text_config=_TEXT | {"model_type": text, "head_dim": 16},
        vision_config=_SIGLIP,
        image_token_id=_ID["<|image_pad|>"],
        image_seq_length=4,
    )
    marks = {"start_image_token": "<img>", "end_image_token": "</img>", "video_token": "<video>"}
    processor = hf.InternVLProcessor(
        hf.GotOcr2ImageProcessor(size=_SQUARE),
        tokenizer(context_image_token="<|image_pad|>", **marks),
        hf.InternVLVideoProcessor(),
        image_seq_length=4,
        chat_template=_template("<|image_pad|>"),
    )
    return config, processor


def _llava_onevision():
    grids = [[28 * rows, 28 * columns] for rows in range(1, 7) for columns in range(1, 7)]
    config = hf.LlavaOnevisionConfig(
        text_config=_TEXT | {"model_type": "qwen2"},
        vision_config=_SIGLIP | {"model_type": "siglip_vision_model", "vision_use_head": False},
        image_token_index=_ID["<image>"],
        video_token_index=_ID["<video>"],
        image_grid_pinpoints=grids,
    )
    processor = hf.LlavaOnevisionProcessor(
        hf.LlavaOnevisionImageProcessor(size=_SQUARE, image_grid_pinpoints=grids),
        tokenizer(),
        hf.LlavaOnevisionVideoProcessor(),
        num_image_tokens=16,
        vision_feature_select_strategy="full",
        chat_template=_template("<image>"),
    )
    return config, processor


def _gemma():
    layers = ["sliding_attention", "full_attention", "sliding_attention"]
    config = hf.Gemma3Config(
        text_config=_TEXT | {"head_dim": 16, "sliding_window": GEMMA_WINDOW, "layer_types": layers},
        vision_config=_SIGLIP,
        mm_tokens_per_image=4,
        boi_token_index=_ID["<start_of_image>"],
        eoi_token_index=_ID["<end_of_image>"],
        image_token_index=_ID["<image_soft_token>"],
    )
    processor = hf.Gemma3Processor(
        hf.Gemma3ImageProcessor(size=_SQUARE),
        tokenizer(boi_token="<start_of_image>", eoi_token="<end_of_image>", image_token="<image_soft_token>"),
        chat_template=_template("<start_of_image>"),
        image_seq_length=4,
    )
    return config, processor


def _mllama():
    vision = {"num_hidden_layers": 2, "num_global_layers": 1, "attention_heads": 2, "vision_output_dim": 32}
    config = hf.MllamaConfig(
        text_config=_TEXT | {"cross_attention_layers": [1]},
        vision_config=_VISION | vision | {"intermediate_layers_indices": [0]},
        image_token_index=_ID["<|image|>"],
    )
    refusal = "{{ raise_exception('No system message beside an image.') }}"
    processor = hf.MllamaProcessor(
        hf.MllamaImageProcessor(size=_SQUARE), tokenizer(), chat_template=_template("<|image|>", refusal)
    )
    return config, processor


def _llava():
    """An architecture that the shared-prefix sampler has no proof for."""
    config = hf.LlavaConfig(
        text_config=hf.LlamaConfig(**_TEXT),
        vision_config=hf.CLIPVisionConfig(**_SIGLIP),
        image_token_index=_ID["<image>"],
        vision_feature_layer=-1,
    )
    processor = hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 28}, crop_size=_SQUARE),
        tokenizer(),
        patch_size=7,
        num_additional_image_tokens=1,
        vision_feature_select_strategy="default",
        chat_template=_template("<image>"),
    )
    return config, processor


VISION_LANGUAGE = {
    "qwen2_5_vl": _qwen,
    "qwen3_vl": _qwen3,
    "smolvlm": _smolvlm,
    "internvl": _internvl,
    "internvl3_5": partial(_internvl, "qwen3"),
    "llava_onevision": _llava_onevision,
    "gemma3": _gemma,  # and MedGemma
    "mllama": _mllama,
    "llava": _llava,
}
PROVEN = [name for name in VISION_LANGUAGE if name != "llava"]


def randomized(model, scale=0.3):
    """Stock initialisation leaves gates and projections at zero, which would hide the image."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(scale * torch.randn(parameter.shape, generator=generator))
    return model.eval()


def vision_language_model(name):
    torch.manual_seed(0)
    config, processor = VISION_LANGUAGE[name]()
    return randomized(hf.AutoModelForImageTextToText.from_config(config)), processor


def language_model(name):
    torch.manual_seed(0)
    return randomized(hf.AutoModelForCausalLM.from_config(hf.AutoConfig.for_model(name, **_TEXT)))


def saved(name, folder, **generation):
    model, processor = vision_language_model(name)
    model.generation_config.update(**generation)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def frame(seed=0):
    return noise((140, 84), seed)


def saved_gpu_profile(models_dir, backbone="qwen2_5_vl"):
    """The gpu profile's architectures, each under its model's name and in its weights' format."""
    torch.manual_seed(0)
    saved(backbone, models_dir / "Qwen2.5-VL-3B-Instruct")
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "vocab_size": 288,
    }
    nli = {"id2label": dict(enumerate(["CONTRADICTION", "NEUTRAL", "ENTAILMENT"])), "pooler_hidden_size": 32}
    relative = {"relative_attention": True, "pos_att_type": "c2p|p2c", "position_biased_input": False}
    tokens = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    deberta_tokenizer = hf.DebertaTokenizer({token: number for number, token in enumerate(tokens)}, [])
    chat_tokenizer = tokenizer()
    chat_tokenizer.chat_template = (
        "{% for message in messages %}{{ message.content[:40] }}<|im_end|>{% endfor %}"
    )
    reranker = hf.XLMRobertaConfig(
        **sizes, num_labels=1, max_position_embeddings=800, pad_token_id=_ID["<pad>"]
    )
    for name, model, its_tokenizer in [
        (
            "deberta-large-mnli",
            hf.DebertaForSequenceClassification(hf.DebertaConfig(**sizes, **nli, **relative)),
            deberta_tokenizer,
        ),
        ("S-PubMedBert-MS-MARCO", hf.BertModel(hf.BertConfig(**sizes)), tokenizer()),
        ("paraphrase-multilingual-MiniLM-L12-v2", hf.BertModel(hf.BertConfig(**sizes)), tokenizer()),
        ("bge-reranker-large", hf.XLMRobertaForSequenceClassification(reranker), tokenizer()),
        ("Qwen2.5-3B-Instruct", language_model("qwen2"), chat_tokenizer),
    ]:
        randomized(model).save_pretrained(models_dir / name)
        its_tokenizer.save_pretrained(models_dir / name)
        if name in {"deberta-large-mnli", "S-PubMedBert-MS-MARCO"}:
            (models_dir / name / "model.safetensors").unlink()
            torch.save(model.state_dict(), models_dir / name / "pytorch_model.bin")
    return models_dir
