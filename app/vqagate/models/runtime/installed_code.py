"""Only installed code runs: nothing is fetched from a hub, and nothing is compiled."""

import os
from typing import Any

from torch.backends import python_native

# For every `from_pretrained`. Left unset, transformers asks on the terminal whether to run a model's code.
FROM_DISK: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
# A checkpoint's config may name a hub kernel for these, which transformers fetches whatever
# USE_HUB_KERNELS says. None is the model's default among the installed ones.
STOCK_KERNELS: dict[str, Any] = {"attn_implementation": None, "experts_implementation": None}


def allow_only_installed_code() -> None:
    # On CUDA, transformers otherwise downloads kernels for the norms and rotary embeddings of every model.
    os.environ["USE_HUB_KERNELS"] = "NO"
    # torch hands some CUDA operations, such as Llama-3.2-Vision's outer product, to Triton, which needs a
    # C compiler. TORCH_DISABLE_NATIVE_JIT does the same, but only if it is set before torch is imported.
    for language in python_native.all_dsls:  # type: ignore[attr-defined]
        if (compiler := getattr(python_native, language)).enabled:
            compiler.disable()
