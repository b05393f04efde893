"""Checks and times docs/examples/r3d18.c beside PyTorch, on the same weights and cores.

Usage: python3 bench/trunk.py build/tests/r3d18 [FRAMES SIDE]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

ROUNDS = 5
RUNS = 7


class Weights:
    """The example's made-up values, in its order."""

    def __init__(self) -> None:
        self.counter = 0

    def take(self, shape: tuple[int, ...], centre: float, reach: float) -> torch.Tensor:
        count = int(np.prod(shape))
        bits = np.arange(self.counter + 1, self.counter + 1 + count, dtype=np.uint32)
        self.counter += count
        bits *= np.uint32(2654435761)
        bits ^= bits >> np.uint32(15)
        bits *= np.uint32(2246822519)
        unit = torch.from_numpy((bits >> 8).astype(np.float32)) * 2.0**-23 - 1
        return (centre + reach * unit).reshape(shape)

    def step(
        self, channels: int, filters: int, depth: int, side: int, stride: tuple[int, int, int]
    ) -> nn.Module:
        """PyTorch too gets its batch norm folded in."""
        padding = (depth // 2, side // 2, side // 2)
        conv = nn.Conv3d(channels, filters, (depth, side, side), stride, padding, bias=False)
        reach = (4 / (channels * depth * side * side)) ** 0.5
        conv.weight.data = self.take(conv.weight.shape, 0, reach)
        norm = nn.BatchNorm3d(filters)
        for i, name in enumerate(["weight", "bias", "running_mean", "running_var"]):
            getattr(norm, name).data = self.take((filters,), i % 3 == 0, 0.25)
        folded: nn.Module = fuse_conv_bn_eval(conv.eval(), norm.eval())
        return folded


class Block(nn.Module):
    def __init__(self, weights: Weights, channels: int, filters: int) -> None:
        super().__init__()
        shrinks = channels != filters
        stride = (2, 2, 2) if shrinks else (1, 1, 1)
        self.first = weights.step(channels, filters, 3, 3, stride)
        self.shortcut = weights.step(channels, filters, 1, 1, stride) if shrinks else nn.Identity()
        self.second = weights.step(filters, filters, 3, 3, (1, 1, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        total: torch.Tensor = self.second(self.first(x).relu_()).add_(self.shortcut(x))
        return total.relu_()


def time_pytorch(trunk: nn.Module, clip: torch.Tensor, layout: torch.memory_format) -> list[float]:
    trunk = torch.nn.utils.convert_conv3d_weight_memory_format(trunk, layout)
    clip = clip.contiguous(memory_format=layout)
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        trunk(clip)
        times.append((time.perf_counter() - start) * 1e3)
    return times[2:]


def run_example(command: list[str]) -> list[float]:
    environment = os.environ | {"POCL_AFFINITY": "1"}
    lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    return [float(line.split()[0]) for line in lines if line.endswith("ms")][2:]


def main() -> None:
    frames, side = map(int, sys.argv[2:] or (16, 112))
    weights = Weights()
    clip = weights.take((1, frames, side, side, 3), 0, 1).permute(0, 4, 1, 2, 3)
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = weights.step(3, 64, 3, 7, (1, 2, 2))
    blocks = [Block(weights, *pair) for pair in pairwise(widths)]
    trunk = nn.Sequential(stem, nn.ReLU(inplace=True), *blocks)

    ours: list[float] = []
    layouts = [torch.contiguous_format, torch.channels_last_3d]
    theirs: list[list[float]] = [[] for _ in layouts]
    with tempfile.NamedTemporaryFile() as file, torch.no_grad():
        for _ in range(ROUNDS):
            ours += run_example([sys.argv[1], str(frames), str(side), str(RUNS), file.name])
            for times, layout in zip(theirs, layouts):
                times += time_pytorch(trunk, clip, layout)
        expected = trunk(clip).permute(0, 2, 3, 4, 1).flatten().numpy()
        error = np.abs(np.fromfile(file.name, np.float32) - expected).max() / expected.max()

    own, peer = statistics.median(ours), min(map(statistics.median, theirs))
    print(
        f"PyTorch {torch.__version__}: mean {expected.mean():.6f}, {peer:.1f} ms in its better layout"
    )
    print(
        f"mycel: {own:.1f} ms, {peer / own:.2f}x; largest error {error:.1e} of the largest feature"
    )
    sys.exit(int(not error <= 1e-4))


if __name__ == "__main__":
    main()
