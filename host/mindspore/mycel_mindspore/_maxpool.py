"""nn.MaxPool2d."""

from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

from ._native import Shape, check_type, float_dtype, kernel, option, output_shape


class MaxPool2d(nn.Cell):
    """As `mindspore.nn.MaxPool2d`."""

    def __init__(
        self,
        kernel_size: int | tuple[int, ...] = 1,
        stride: int | tuple[int, ...] = 1,
        pad_mode: str = "valid",
        padding: int | tuple[int, ...] | list[int] = 0,
        dilation: int | tuple[int, ...] = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__()
        problem = "maxpool2d" + option("pad_mode", pad_mode, str)
        if data_format not in ("NCHW", "NHWC"):
            raise ValueError(f"data_format is {data_format!r}; it must be 'NCHW' or 'NHWC'")
        for name, value in ("kernel_size", kernel_size), ("stride", stride):
            if isinstance(value, tuple) and not all(isinstance(item, int) for item in value):
                raise ValueError(f"{name} is {value}; each value must be an int")
            problem += option(name, value, int, tuple)
        if pad_mode.lower() != "pad" and (padding, dilation, ceil_mode) != (0, 1, False):
            raise ValueError("padding, dilation and ceil_mode need pad_mode 'pad'")
        if not isinstance(dilation, int | tuple):
            raise ValueError(  # noqa: TRY004 - as MindSpore does
                f"dilation is {dilation!r}; it must be int or tuple"
            )
        check_type("ceil_mode", ceil_mode, bool)
        problem += option("padding", padding, int, tuple, list) + option(
            "dilation", dilation, int, tuple
        )
        problem += f" --data-format {data_format}" + " --ceil-mode" * ceil_mode
        indexed = problem + " --return-indices" * bool(return_indices)
        # An input that any window fits finds the faults that are in the arguments alone.
        output_shape(indexed, input=(1, 1 << 19, 1 << 19, 1 << 19))

        gradient, gradient_request = kernel(
            problem + " --pass backward-data",
            "input grad-output grad-input",
            lambda x, _: x,
            lambda x, _: x,
        )

        def bprop(request: Tensor, x: Tensor, _: Any, dy: Any) -> Any:
            dx = gradient(gradient_request, x, dy[0] if return_indices else dy)
            return ops.zeros_like(request), dx

        def shapes(x: Shape) -> Any:
            found = output_shape(indexed, input=x)
            return (found, found) if return_indices else found

        self.kernel_size, self.stride, self.pad_mode = kernel_size, stride, pad_mode.upper()
        self.pool, self.request = kernel(
            indexed,
            "input output indices" if return_indices else "input output",
            shapes,
            lambda x: (float_dtype(x), ms.int64) if return_indices else float_dtype(x),
            bprop,
        )

    def construct(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return self.pool(self.request, x)
