import pytest
import torch

from earwire.model import products
from earwire.model.families import convolution
from earwire.model.families.convolution import Convolution
from earwire.model.loading import load_model
from earwire.model.passes.stack import DenseStack, joined
from support.models import assert_close


def test_onednn_gives_the_plain_products_values_and_gradients(tiny_model, monkeypatch):
    if not products._has_onednn():
        pytest.skip("needs a processor with AVX-512")
    model = load_model(tiny_model)
    samples = torch.randn(170_000, generator=torch.Generator().manual_seed(0)).numpy()
    results = []
    for large in (0, torch.inf):
        monkeypatch.setattr(products, "_LARGE", large)
        frames = model.front_end(samples)
        one_pass = model.run(frames, ["m0.n*"], differentiable=True)
        results.append(
            [frames, one_pass.final, *one_pass.gradients(one_pass.final[:, 3].sum()).values()]
        )
    for fast, plain in zip(*results, strict=True):
        assert_close(fast.detach(), plain.detach(), 1e-5)


def test_weights_that_learn_get_their_gradients():
    matrices = torch.ones(1, 300, 300, requires_grad=True)
    DenseStack(matrices, torch.zeros(1, 300))(torch.ones(1, 200, 300)).sum().backward()
    assert torch.equal(matrices.grad, torch.full_like(matrices, 200))


@pytest.mark.parametrize("count", [1, 3])
def test_products_round_only_where_that_is_allowed(count):
    generator = torch.Generator().manual_seed(0)
    x, matrices, dy = torch.randn(3, count, 250, 250, generator=generator)
    stack = DenseStack(matrices, dy[:, 0])
    exact = [x.double() @ matrices.double().mT + dy[:, :1], dy.double() @ matrices.double()]

    def worst_error():
        y = stack(x.requires_grad_())
        found = [y.detach(), *torch.autograd.grad(y, x, dy)]
        return max((a - b).norm() / b.norm() for a, b in zip(found, exact, strict=True))

    with products.rounding_allowed(x.device):
        rounded = worst_error()
    assert rounded < 5e-3
    assert (rounded > 1e-4) == products.has_bfloat16()
    assert worst_error() < 1e-6


@pytest.mark.parametrize("count", [1, 3])
def test_a_rounded_input_gives_a_rounded_output_and_gradient(count, bfloat16):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(count, 45, 70, generator=generator).bfloat16().requires_grad_()
    dy = torch.randn(count, 45, 30, generator=generator).bfloat16()
    matrices = torch.randn(count, 30, 70, generator=generator)
    bias = 10 * torch.randn(count, 30, generator=generator)
    y = DenseStack(matrices, bias)(x)
    assert y.dtype == torch.bfloat16
    assert_close(y.detach(), x.detach().float() @ matrices.mT + bias[:, None], 1e-2)
    assert_close(torch.autograd.grad(y, x, dy)[0], dy.float() @ matrices, 1e-2)


@pytest.mark.parametrize("kept", [(0.1, 0.2, 0.0), (0.1, 0.9, 0.2), (0.9, 0.8, 1.0)])
def test_joined_stacks_multiply_as_each_does(kept, kernels):
    generator = torch.Generator().manual_seed(0)
    x, matrices = torch.randn(2, 3, 20, 40, generator=generator)
    matrices *= torch.rand(matrices.shape, generator=generator) < torch.tensor(kept)[:, None, None]
    bias = torch.randn(3, 20, generator=generator)
    stacks = [DenseStack(matrices[[n]], bias[[n]]).fastest() for n in range(3)]
    assert_close(joined(stacks)(x), x @ matrices.mT + bias[:, None])


@pytest.mark.parametrize("by_onednn", [True, False])
@pytest.mark.parametrize(
    "shape",
    [
        {"kernel_size": 3, "stride": 2},
        {"kernel_size": 16, "padding": 8, "groups": 4, "bias": False},
    ],
)
def test_a_convolution_is_pytorchs_at_every_length(shape, by_onednn, monkeypatch):
    if not by_onednn:
        monkeypatch.setattr(convolution, "has_onednn_convolutions", lambda x: False)
    generator = torch.Generator().manual_seed(0)
    conv = torch.nn.Conv1d(192, 256, **shape).requires_grad_(False)
    ours = Convolution(conv, steps=5)
    for length in (*range(3, 14), 40):
        x = torch.randn(length, 192, generator=generator)
        expected = conv(x.T).T
        assert_close(ours(x), expected, 1e-5)
        with products.rounding_allowed(x.device):
            assert_close(ours(x), expected, 1e-2)
