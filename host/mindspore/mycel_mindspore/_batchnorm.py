"""nn.BatchNorm2d."""

from typing import Any, TypeAlias

import mindspore as ms
from mindspore import Parameter, Tensor, nn, ops
from mindspore.common.initializer import Initializer, initializer

from ._native import Shape, check_type, float_dtype, kernel, option, output_shape

Init: TypeAlias = Tensor | str | Initializer | float

_READ = "input gamma beta moving-mean moving-var"


def _kernel_for(problem: str, is_training: bool) -> tuple[ops.Custom, Tensor]:
    problem += " --training" * is_training
    gradients, gradient_request = kernel(
        problem + " --pass backward-data",
        _READ + " grad-output grad-input grad-gamma grad-beta",
        lambda x, gamma, *_: (x, gamma, gamma),
        lambda x, gamma, *_: (x, gamma, gamma),
    )

    def bprop(
        request: Tensor,
        x: Tensor,
        gamma: Tensor,
        beta: Tensor,
        mean: Tensor,
        variance: Tensor,
        _: Any,
        dy: Any,
    ) -> Any:
        dx, dgamma, dbeta = gradients(gradient_request, x, gamma, beta, mean, variance, dy[0])
        nothing = ops.zeros_like(dbeta)
        return ops.zeros_like(request), dx, dgamma, dbeta, nothing, nothing

    def shapes(x: Shape, gamma: Shape, *_: Shape) -> tuple[Shape, Shape, Shape]:
        found = output_shape(problem, input=x)
        if found[-1 if "NHWC" in problem else 1] != gamma[0]:
            raise ValueError(f"input has shape {found}; it must have {gamma[0]} channels")
        return found, gamma, gamma

    roles = _READ + " output new-moving-mean new-moving-var"
    return kernel(
        problem, roles, shapes, lambda x, gamma, *_: (float_dtype(x), gamma, gamma), bprop
    )


class BatchNorm2d(nn.Cell):
    """As `mindspore.nn.BatchNorm2d`."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        moving_mean_init: Init = "zeros",
        moving_var_init: Init = "ones",
        use_batch_statistics: bool | None = None,
        data_format: str = "NCHW",
        dtype: Any = ms.float32,
    ) -> None:
        super().__init__()
        check_type("num_features", num_features, int)
        if data_format not in ("NCHW", "NHWC"):
            raise ValueError(f"data_format is {data_format!r}; it must be 'NCHW' or 'NHWC'")
        if not isinstance(use_batch_statistics, bool | None):
            raise ValueError(  # noqa: TRY004 - as MindSpore does
                f"use_batch_statistics is {use_batch_statistics!r}; it must be bool or None"
            )
        problem = (
            "batchnorm2d" + option("eps", eps, float) + option("momentum", momentum, float, int)
        )
        problem += f" --data-format {data_format}"
        output_shape(
            problem,
            input=(1, num_features, 1, 1) if data_format == "NCHW" else (1, 1, 1, num_features),
        )

        def parameter(init: Init, name: str, learns: bool) -> Parameter:
            return Parameter(initializer(init, num_features, dtype), name, learns)

        self.num_features, self.eps = num_features, eps
        self.use_batch_statistics = use_batch_statistics
        self.moving_mean = parameter(moving_mean_init, "mean", False)
        self.moving_variance = parameter(moving_var_init, "variance", False)
        self.gamma = parameter(gamma_init, "gamma", affine)
        self.beta = parameter(beta_init, "beta", affine)
        self.by_batch, self.batch_request = _kernel_for(problem, True)
        self.by_moving, self.moving_request = _kernel_for(problem, False)

    def construct(self, x: Tensor) -> Tensor:
        gamma, beta = self.gamma.astype(ms.float32), self.beta.astype(ms.float32)
        mean, variance = (
            self.moving_mean.astype(ms.float32),
            self.moving_variance.astype(ms.float32),
        )
        if not (self.training if self.use_batch_statistics is None else self.use_batch_statistics):
            return self.by_moving(self.moving_request, x, gamma, beta, mean, variance)[0]
        y, mean, variance = self.by_batch(self.batch_request, x, gamma, beta, mean, variance)
        ops.assign(self.moving_mean, ops.stop_gradient(mean).astype(self.moving_mean.dtype))
        ops.assign(self.moving_variance, ops.stop_gradient(variance).astype(self.moving_mean.dtype))
        return y
