"""The shipped idea's shortcuts compute what its plain code does."""

import runpy

import pytest

from hillstep.tasks.gpt import GPT
from hillstep.tasks.gpt.settings import Spec

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def idea():
    return runpy.run_path(str(GPT.starter / "idea.py"))


def distance(found, expected):
    return max(float((a.float() - b).norm() / b.norm()) for a, b in zip(found, expected, strict=True))


def test_the_fused_loss_is_the_cross_entropy_of_the_capped_logits(idea):
    torch.manual_seed(0)
    x, head = (torch.randn(rows, 16).mul(2).requires_grad_() for rows in (40, 30))
    targets = torch.randint(30, (40,))
    fused = idea["FusedLoss"].apply(x, head, targets)
    plain = torch.nn.functional.cross_entropy(idea["cap"](x @ head.T), targets)
    assert fused.item() == pytest.approx(plain.item(), rel=1e-5)
    assert distance(torch.autograd.grad(fused, (x, head)), torch.autograd.grad(plain, (x, head))) < 1e-4


@pytest.mark.skipif(not torch.cuda.is_available() or torch.cuda.get_device_capability()[0] != 9, reason="needs Hopper")
def test_the_fused_mlp_is_the_plain_one(idea):
    torch.manual_seed(0)
    shapes = (1000, 96), (384, 96), (96, 384), (1000, 96)  # none a whole number of tiles
    *rounded, grad = (torch.randn(shape, device="cuda").bfloat16().requires_grad_() for shape in shapes)
    x, up, down = exact = [tensor.detach().float().requires_grad_() for tensor in rounded]
    fused, plain = idea["FusedMLP"].apply(*rounded), (x @ up.T).relu().square() @ down.T
    found, expected = torch.autograd.grad(fused, rounded, grad), torch.autograd.grad(plain, exact, grad.float())
    assert distance([fused.detach(), *found], [plain.detach(), *expected]) < 1e-2


def test_a_longer_budget_buys_a_larger_model(idea):
    sizes = [idea["choose_size"](Spec(8192, 256, "cpu", budget, 10**9, 0)) for budget in (15, 300, 3000)]
    assert sizes[0].width < sizes[1].width < sizes[2].width
    assert max(size.length for size in sizes) == 256
