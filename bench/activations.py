"""Times conv3d on a trained network's activations, beside random data.

A camera pans across a photograph, and ResNet-18 sees each frame. Its stages have the sizes of
R3D-18's, so the frames' activations, stacked in depth, are inputs for those layers. The weights
come from the Hugging Face hub.

Usage: python3 bench/activations.py build/mycel PHOTOGRAPH...
"""

import json
import subprocess
import sys
import tempfile

import numpy as np
import timm
import torch
from PIL import Image

FRAMES, SIDE, PAN = 16, 224, 4
LAYOUTS = {"NCDHW": (1, 0, 2, 3), "NDHWC": (0, 2, 3, 1)}


def pan_across(path: str) -> torch.Tensor:
    side = SIDE + FRAMES * PAN
    pixels = np.array(Image.open(path).convert("RGB").resize((side, side)), np.float32) / 255
    pixels = (pixels - timm.data.IMAGENET_DEFAULT_MEAN) / timm.data.IMAGENET_DEFAULT_STD
    frames = [pixels[i : i + SIDE, i : i + SIDE] for i in range(0, FRAMES * PAN, PAN)]
    return torch.from_numpy(np.stack(frames)).float().permute(0, 3, 1, 2)


def slowdown(mycel: str, frames: torch.Tensor, layout: str) -> float:
    clip = frames.permute(LAYOUTS[layout]).contiguous().numpy()[None]
    channels = frames.shape[1]
    problem = (
        f"conv3d --input {'x'.join(map(str, clip.shape))} --weight {channels}x{channels}x3x3x3 "
        f"--pad-mode same --data-format {layout}"
    )
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, clip)
        command = [mycel, "bench", *problem.split(), "--data", file.name, "--no-peer", "--json"]
        result = json.loads(subprocess.check_output(command))["results"][0]
    return float(result["median_ms"] / result["plain_ms"])


def main() -> None:
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True).eval()
    for path in sys.argv[2:]:
        with torch.no_grad():
            stages = network(pan_across(path))[1:]
        for number, stage in enumerate(stages):
            frames = stage[:: 2**number]
            ratios = " / ".join(f"{slowdown(sys.argv[1], frames, name):.2f}" for name in LAYOUTS)
            print(
                f"{path}, r3d_layer{number + 1}: {(frames == 0).float().mean():.0%} zeros, {ratios}"
            )


if __name__ == "__main__":
    main()
