"""usage: tiny_llama.py FOLDER [KEY=JSON...]. Writes a Hugging Face folder whose model counts its tokens up."""

import json
import struct
import sys
from pathlib import Path

SIDE = 16
config = {"model_type": "llama", "num_hidden_layers": 1, "num_attention_heads": 2, "eos_token_id": [9, 12]}
config |= dict.fromkeys(["hidden_size", "intermediate_size", "vocab_size"], SIDE)
config |= {key: json.loads(value) for key, value in (setting.split("=") for setting in sys.argv[2:])}


def shifted(by):
    return [row == (col + by) % SIDE for row in range(SIDE) for col in range(SIDE)]


tensors = {"model.embed_tokens": shifted(0), "lm_head": shifted(1), "model.norm": [1] * SIDE}
tensors |= {f"model.layers.0.{name}_layernorm": [1] * SIDE for name in ("input", "post_attention")}
tensors |= {f"model.layers.0.self_attn.{name}_proj": [0] * SIDE**2 for name in "qkvo"}
tensors |= {f"model.layers.0.mlp.{name}_proj": [0] * SIDE**2 for name in ("gate", "up", "down")}
header, data = {}, b""
for name, values in tensors.items():
    shape, offsets = [SIDE] * (1 if len(values) == SIDE else 2), [len(data), len(data) + 2 * len(values)]
    header[f"{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": offsets}
    data += struct.pack(f"<{len(values)}e", *values)

folder, text = Path(sys.argv[1]), json.dumps(header).encode()
folder.mkdir(exist_ok=True)
(folder / "config.json").write_text(json.dumps(config, indent=2))
(folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
