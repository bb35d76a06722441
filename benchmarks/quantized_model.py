"""Measures what rounding a real language model's weights does to its output, for chapter 14.

Run it in a clone, after `pip install torch transformers`. It needs no GPU, downloads a model of
270 MB, takes a few minutes, and rewrites the chapter's `model_errors.json`.

Every matrix that a token is multiplied by is rounded, and the arithmetic stays in float32. The text
is the prose of the first release, which is newer than the model, and so was not in its training.
"""

import datetime
import json
import subprocess
from pathlib import Path

from course_lib.lessons.ch14_fewer_bytes.rounding import MODEL_ERRORS, rounded

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RELEASE, CHAPTERS = "feb039a", ("01_locality", "02_tiling", "03_global_memory")
PASSAGES, LENGTH = 8, 512
WHOLE_ROW = None
FORMATS = {
    "8 bits, groups of 128": (8, 128),
    "4 bits, groups of 32": (4, 32),
    "4 bits, groups of 128": (4, 128),
    "4 bits, a scale for each row": (4, WHOLE_ROW),
}


def prose() -> str:
    texts = []
    for chapter in CHAPTERS:
        command = ["git", "show", f"{RELEASE}:notebooks/{chapter}.ipynb"]
        cells = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))["cells"]
        texts += ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown"]
    return "\n\n".join(texts)


def read(model: torch.nn.Module, passages: torch.Tensor) -> tuple[torch.Tensor, float]:
    """The model's first choice after each token, and its perplexity."""
    outputs = (model(each[None], labels=each[None]) for each in passages)
    choices, losses = zip(*((out.logits.argmax(-1), out.loss) for out in outputs), strict=True)
    return torch.cat(choices), torch.stack(losses).mean().exp().item()


@torch.no_grad()
def main() -> None:
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokens = AutoTokenizer.from_pretrained(MODEL)(prose(), return_tensors="pt").input_ids[0]
    passages = tokens[: PASSAGES * LENGTH].reshape(PASSAGES, LENGTH)
    layers = {each: each.weight for each in model.modules() if isinstance(each, torch.nn.Linear)}
    count = sum(w.numel() for w in layers.values())
    squares = sum(w.square().sum().item() for w in layers.values())
    original, perplexity = read(model, passages)
    found = [("bfloat16, as published", 16.0, 0.0, 1.0, perplexity)]
    for name, (bits, group) in FORMATS.items():
        scales, error = 0, 0.0
        for layer, w in layers.items():
            rows, cols = w.shape
            near = torch.from_numpy(rounded(w.detach().numpy(), bits, group or cols))
            layer.weight = torch.nn.Parameter(near)
            scales += rows * -(-cols // (group or cols))
            error += (near - w).square().sum().item()
        choices, perplexity = read(model, passages)
        same = (choices == original).float().mean().item()
        found.append((name, bits + 16 * scales / count, (error / squares) ** 0.5, same, perplexity))
        print(found[-1])
    keys = "bits_per_weight", "weight_error", "same_choice", "perplexity"
    formats = [
        {"weights": name} | {key: round(value, 4) for key, value in zip(keys, values, strict=True)}
        for name, *values in found
    ]
    saved = {"model": MODEL, "tokens": passages.numel(), "date": str(datetime.date.today())}
    text = json.dumps(saved | {"formats": formats}, indent=2)
    MODEL_ERRORS.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
