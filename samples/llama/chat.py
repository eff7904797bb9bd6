"""Continues a text with the llama sample, which knows only token ids. It needs the tokenizers package."""

import argparse
import subprocess
import sys
from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Any other option goes to the sample.")
    parser.add_argument("--program", default=Path(__file__).parents[2] / "build/samples/llama")
    parser.add_argument("folder", type=Path, help="with tokenizer.json, config.json and model.safetensors")
    parser.add_argument("text")
    arguments, options = parser.parse_known_args()
    path = arguments.folder / "tokenizer.json"
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # it raises nothing more specific
        parser.error(f"{path}: {error}")

    stream = DecodeStream(skip_special_tokens=True)
    command = [arguments.program, *options, "--", arguments.folder, *map(str, tokenizer.encode(arguments.text).ids)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as model:
        for line in model.stdout or ():
            print(stream.step(tokenizer, int(line)) or "", end="", flush=True)
    print()
    return model.returncode


if __name__ == "__main__":
    sys.exit(main())
