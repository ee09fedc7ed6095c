"""Export a part of a weights file into OpenVINO's format.

Run as `python -m ... WEIGHTS PART float|int8 OUT.zip`.
"""

import sys
import zipfile
from pathlib import Path

import torch
from torch import Tensor

from sardet_model.engines.cpu import import_openvino
from sardet_model.engines.integers import rounded
from sardet_model.engines.pytorch import load_part
from sardet_model.errors import SardetError
from sardet_model.weights import read_weights

INPUTS = {"network": [-1, -1, -1], "gate": [-1, 2, -1, -1]}


def _masked(x: Tensor, *options: object) -> tuple[Tensor, Tensor]:
    return torch.empty_like(x), torch.empty_like(x, dtype=torch.bool)


def convert(path: Path, part: str, numbers: str, target: Path) -> None:
    openvino = import_openvino()
    shape = INPUTS[part]
    example = torch.zeros([2, *shape[1:-2], 64, 96], dtype=torch.uint8)
    weights = read_weights(path)
    module = load_part(weights, part)
    if numbers == "int8":
        module = rounded(module, weights.tensors("ranges"))
        for unit in ("tensor", "channel"):  # PyTorch cannot export these without their shapes
            torch.library.register_fake(f"aten::fake_quantize_per_{unit}_affine_cachemask", _masked)
    # No layer names a size of its input, so the graph of one example serves every size.
    program = torch.export.export(module, (example,))
    model = openvino.convert_model(program, input=(shape, openvino.Type.u8))
    openvino.save_model(model, target.with_name("model.xml"), compress_to_fp16=False)
    with zipfile.ZipFile(target, "w") as bundle:
        for name in ("model.xml", "model.bin"):
            bundle.write(target.with_name(name), name)


if __name__ == "__main__":
    try:
        convert(Path(sys.argv[1]), sys.argv[2], sys.argv[3], Path(sys.argv[4]))
    except SardetError as error:
        sys.exit(str(error))
