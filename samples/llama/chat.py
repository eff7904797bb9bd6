"""Continues a text with the llama sample, which knows only token ids. It needs the tokenizers package."""

import argparse
import subprocess
import sys
from pathlib import Path

from tokenizers import Tokenizer


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build/samples/llama")
    parser.add_argument("folder", type=Path, help="with tokenizer.json, config.json and model.safetensors")
    parser.add_argument("text")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for the sample, such as --tokens 8")
    arguments = parser.parse_args()
    if not arguments.program.is_file():
        parser.error(f"there is no {arguments.program}; run make")
    path = arguments.folder / "tokenizer.json"
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # it raises nothing more specific
        parser.error(f"{path}: {error}")
    if hasattr(tokenizer, "compile"):  # from version 1 on
        tokenizer = tokenizer.compile()

    prompt, answer, shown = tokenizer.encode(arguments.text).ids, [], 0
    command = [arguments.program, *arguments.options, "--", arguments.folder, *map(str, prompt)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as model:
        for line in model.stdout or ():
            answer.append(int(line))
            text = tokenizer.decode(answer).rstrip("\N{REPLACEMENT CHARACTER}")  # a token may end within a character
            print(text[shown:], end="", flush=True)
            shown = len(text)
    print()
    return model.returncode


if __name__ == "__main__":
    sys.exit(main())
