import pytest
import torch

from earwire.model import products
from earwire.model.loading import load_model
from earwire.model.passes.stack import DenseStack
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
    x, matrices, dy = torch.randn(3, count, 256, 256, generator=generator)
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
