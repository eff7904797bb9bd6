"""usage: against_transformers.py BUILD [FOLDER]. Holds the llama sample's logits against those of transformers.

With no folder, it tries small models that transformers initialises at random and saves."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, LlamaConfig

SMALL = {"vocab_size": 500, "hidden_size": 192, "intermediate_size": 520, "num_hidden_layers": 3}
SMALL |= {"num_attention_heads": 6, "initializer_range": 0.08, "eos_token_id": None}
SCALING = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
SCALING |= {"original_max_position_embeddings": 32}
RANDOM_MODELS = [
    (torch.bfloat16, 70, {"num_key_value_heads": 2, "tie_word_embeddings": True, "rope_scaling": SCALING}),
    (torch.float16, 5, {"head_dim": 64, "tie_word_embeddings": False}),
]


def compare(folder, prompt, count, scratch):
    """The error is relative to the spread of each token's logits. Only the cache's rounding to 16 bits should show."""
    command = [Path(sys.argv[1]) / "samples/llama", "--tokens", str(count), "--logits", scratch / "logits", folder]
    made = [int(word) for word in subprocess.check_output([*command, *map(str, prompt)]).split()]
    got = np.fromfile(scratch / "logits", np.float32).reshape(len(made), -1)
    with torch.no_grad():
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        wanted = model(torch.tensor([prompt + made[:-1]])).logits[0, len(prompt) - 1 :].numpy()
    error = ((got - wanted).std(1) / wanted.std(1)).max()
    print(f"{len(made)} tokens, {(wanted.argmax(1) == made).sum()} the same; the logits differ by {error:.2g}")
    assert error < 0.02
    assert made == got.argmax(1).tolist()


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    torch.manual_seed(1)
    for dtype, length, settings in RANDOM_MODELS if len(sys.argv) < 3 else []:
        model = AutoModelForCausalLM.from_config(LlamaConfig(**SMALL, **settings))
        for gain in (weight for weight in model.parameters() if weight.ndim == 1):
            gain.data.uniform_(0.5, 1.5)
        model.to(dtype).save_pretrained(scratch / str(dtype))
        compare(scratch / str(dtype), torch.randint(500, (length,)).tolist(), 12, scratch)
    for folder in sys.argv[2:]:
        compare(folder, [504, 3575, 282, 4649, 314], 6, scratch)
