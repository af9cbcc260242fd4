"""A small GPT that learns as much as it can before the clock runs out.

Read from the top: the knobs, the model, the optimizer, the training loop, and last two shortcuts that only add speed.
hillstep calls `build` and `train`. It then builds the model anew, loads the weights and scores what `forward` returns.
"""

import shutil
from collections import defaultdict
from dataclasses import dataclass, replace
from importlib.util import find_spec

import torch
import torch.nn.functional as F
from torch import nn

# ---------------------------------------------------------------------------------------------------------------- Knobs

# A size left at None comes from SIZES, by the device and the budget. The trial's log shows what was picked.
DEPTH = None
WIDTH = None
HEAD_SIZE = None
LENGTH = None  # tokens in a training row, and the furthest that a layer looks back
BATCH = None  # tokens in a step
DEVICE_BATCH = None  # tokens on the device at once: lower it to save memory, and the step stays the same

WINDOWS = "L"  # repeats over the layers: L looks back LENGTH tokens, S half as far. The last layer is always L
MEMORY = "010201"  # likewise: the layer looks up the last 1, 2 or 3 tokens in a table of its own; 0 has no table

# The built-in researcher turns the knobs that say `tune`, within their ranges.
ROWS_PER_WIDTH = 256  # tune: 32..512 log  # the size of a table of pairs or triples
LOGIT_CAP = 15.0  # tune: 10..30

MATRIX_LR = 0.024  # tune: 0.008..0.06 log
EMBEDDING_LR = 0.28  # tune: 0.08..0.8 log
TOKEN_TABLE_LR = 0.24  # tune: 0.06..0.8 log
HASHED_TABLE_LR = 0.11  # tune: 0.03..0.4 log
HEAD_LR = 0.003  # tune: 0.001..0.01 log
GATE_LR = 0.02  # tune: 0.005..0.08 log
MOMENTUM = 0.93  # tune: 0.85..0.97
WEIGHT_DECAY = 0.22  # tune: 0.0..0.6  # on the matrices; it falls to zero over the run
COOLDOWN = 0.75  # tune: 0.4..1.0  # the last share of the budget, over which the learning rates fall


@dataclass(frozen=True)
class Size:
    depth: int
    width: int
    head_size: int
    length: int
    batch: int


SIZES = {  # each serves up to this much work, counted in seconds of an H100
    0.05: Size(depth=2, width=128, head_size=64, length=128, batch=2**10),
    0.5: Size(depth=4, width=256, head_size=64, length=256, batch=2**12),
    5: Size(depth=4, width=384, head_size=128, length=512, batch=2**14),
    40: Size(depth=6, width=512, head_size=128, length=1024, batch=2**15),
    150: Size(depth=8, width=512, head_size=128, length=1024, batch=2**16),
    float("inf"): Size(depth=10, width=640, head_size=128, length=2048, batch=2**17),
}


def choose_size(spec):
    if spec.device == "cuda":  # a rough guess will do, but it must come out the same in every process
        card = torch.cuda.get_device_properties()
        speed = card.multi_processor_count / 132 * (1 if card.major in (9, 10) else 0.3)
    else:
        speed = 0.005 if spec.device == "mps" else 0.001
    size = next(size for work, size in SIZES.items() if speed * spec.budget_seconds <= work)
    knobs = {"depth": DEPTH, "width": WIDTH, "head_size": HEAD_SIZE, "length": LENGTH, "batch": BATCH}
    size = replace(size, **{name: value for name, value in knobs.items() if value})
    return replace(size, length=min(size.length, spec.context))


def choose_dtype(device):
    """Weights stay in float32. Activations use bf16 where the hardware multiplies it natively."""
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


# ---------------------------------------------------------------------------------------------------------------- Model
# Shapes: B rows, T tokens in a row, C the width, H heads of size D, V the vocabulary.


def norm(x):
    return x * torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-6).to(x.dtype)


def cap(logits):
    """Squeezes logits smoothly into ±LOGIT_CAP. It costs half of what tanh does."""
    return logits * torch.rsqrt(1 + logits.square() * LOGIT_CAP**-2)


def previous(x, steps=1):
    """Moves (B, T, ...) later in time, so that each position holds what came `steps` before it."""
    return F.pad(x, (0, 0) * (x.ndim - 2) + (steps, 0))[:, : x.shape[1]]


def matrix(outputs, inputs, scale=1.0):
    return nn.Parameter(torch.randn(outputs, inputs) * scale * inputs**-0.5)


class Memory(nn.Module):
    """A learnt vector for each token, or for each hashed pair or triple of tokens: knowledge that costs no FLOPs."""

    def __init__(self, order, vocab_size, size, dtype):
        super().__init__()
        self.order = order
        rows = vocab_size if order == 1 else ROWS_PER_WIDTH * size.width - 1  # odd, so that every bit of a hash counts
        self.table = nn.Parameter(torch.zeros(rows, size.width, dtype=dtype))
        self.gate = nn.Parameter(torch.zeros(size.width // size.head_size, 32))

    def forward(self, x, tokens):
        code = tokens
        for steps in range(1, self.order):
            code = (code * 36313 + previous(tokens, steps) * 27191) * 2654435761 >> 13
        found = F.embedding(code % len(self.table), self.table).to(x.dtype)
        gate = 2 * torch.sigmoid(F.linear(x[..., :32], self.gate.to(x.dtype)))  # each head decides how much it takes
        return gate[..., None] * found.unflatten(-1, (len(self.gate), -1))  # (B, T, H, D)


class Attention(nn.Module):
    def __init__(self, size, long, memory):
        super().__init__()
        self.head_size, self.long, self.memory = size.head_size, long, memory
        self.window = size.length if long else size.length // 2
        self.query, self.key, self.value = (matrix(size.width, size.width) for _ in range(3))
        self.out = matrix(size.width, size.width, scale=0)  # every layer starts by adding nothing

    def forward(self, stream, update, tokens, cos, sin, band):
        stream = stream + update
        x = norm(stream)
        qkv = F.linear(x, torch.cat([self.query, self.key, self.value]).to(x.dtype))
        q, k, v = qkv.unflatten(-1, (3, -1, self.head_size)).unbind(2)  # each (B, T, H, D)
        if self.memory:
            v = v + self.memory(x, tokens)
        q, k = (y * cos + y.unflatten(-1, (2, -1)).flip(-2).flatten(-2) * sin for y in (norm(q), norm(k)))
        if self.long:
            # The half of each key that does not rotate comes from the token before. One head can then find
            # "what followed this word last time", which otherwise takes two layers and a long time to learn.
            still = torch.arange(self.head_size, device=x.device) % (self.head_size // 2) >= self.head_size // 4
            k = torch.where(still, previous(k), k)
        y = attend(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), self.window, band)
        return stream, F.linear(y.transpose(1, 2).flatten(2), self.out.to(x.dtype))


def attend(q, k, v, window, band):
    """Each token attends to the last `window` tokens, itself included. `band` says the same to FlexAttention."""
    length = q.shape[2]
    if length <= window:
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)
    if band is not None:
        from torch.nn.attention.flex_attention import flex_attention

        return flex_attention(q, k, v, block_mask=band)
    visible = torch.ones(length, length, dtype=torch.bool, device=q.device).tril().triu(1 - window)
    return F.scaled_dot_product_attention(q, k, v, attn_mask=visible)


class MLP(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.up, self.down = matrix(4 * size.width, size.width), matrix(size.width, 4 * size.width, scale=0)
        self.fused = False

    def forward(self, stream, update):
        stream = stream + update
        x, up, down = norm(stream), self.up.to(stream.dtype), self.down.to(stream.dtype)
        if self.fused:
            return stream, FusedMLP.apply(x.flatten(0, 1), up, down).view_as(x)
        return stream, F.linear(F.linear(x, up).relu().square(), down)


class GPT(nn.Module):
    """Each layer hands its update to the next to add. So layers compile one by one, yet the sum fuses with the norm."""

    def __init__(self, spec):
        super().__init__()
        self.size = size = choose_size(spec)
        self.dtype = choose_dtype(spec.device)
        table_dtype = self.dtype if spec.device == "cuda" else torch.float32
        self.embedding = nn.Parameter(torch.randn(spec.vocab_size, size.width, dtype=table_dtype))
        self.smear = nn.Parameter(torch.zeros(size.width))  # how much of the token before is mixed into each
        self.attentions, self.mlps = nn.ModuleList(), nn.ModuleList()
        for layer in range(size.depth):
            long = WINDOWS[layer % len(WINDOWS)] == "L" or layer == size.depth - 1
            order = int(MEMORY[layer % len(MEMORY)])
            memory = Memory(order, spec.vocab_size, size, table_dtype) if order else None
            self.attentions.append(Attention(size, long, memory))
            self.mlps.append(MLP(size))
        self.head = matrix(spec.vocab_size, size.width, scale=0.02)

        quarter = size.head_size // 4  # rotary positions: half of each head turns, at speeds from 1 to 1/1024
        speeds = torch.cat([1024 ** -torch.linspace(0, 1, quarter), torch.zeros(quarter)])
        angles = torch.arange(spec.context)[:, None, None] * speeds
        self.cos = nn.Buffer(torch.cat([angles.cos(), angles.cos()], -1).to(self.dtype), persistent=False)
        self.sin = nn.Buffer(torch.cat([angles.sin(), -angles.sin()], -1).to(self.dtype), persistent=False)

        self.matrices = [p for layer in (*self.attentions, *self.mlps) for p in layer.parameters(recurse=False)]
        weights = sum(p.numel() for p in (*self.matrices, self.head))
        self.flops_per_token = 6 * weights + 12 * size.width * sum(layer.window for layer in self.attentions)

    def embed(self, tokens):
        x = norm(F.embedding(tokens, self.embedding).to(self.dtype))
        return x, self.smear.to(x.dtype) * previous(x)

    def layers(self, tokens, band=None):
        cos, sin = self.cos[: tokens.shape[1]], self.sin[: tokens.shape[1]]
        stream, update = self.embed(tokens)  # each (B, T, C)
        for attention, mlp in zip(self.attentions, self.mlps, strict=True):
            stream, update = mlp(*attention(stream, update, tokens, cos, sin, band))
        return stream, update

    def forward(self, tokens):
        """The logits, (B, T, V), on which the model is scored."""
        stream, update = self.layers(tokens)
        return cap(F.linear(norm(stream + update), self.head.to(self.dtype)).float())

    def loss(self, stream, update, targets):
        """The cross-entropy of those same logits."""
        return FusedLoss.apply(norm(stream + update).flatten(0, 1), self.head.to(self.dtype), targets.flatten())


def build(spec):
    with torch.device(spec.device):
        return GPT(spec)


# ------------------------------------------------------------------------------------------------------------ Optimizer

# Five quintics that together take every singular value close to 1 (Amsel et al. 2025, "The Polar Express").
QUINTICS = [
    (8.1566, -22.4833, 15.8788),
    (4.0429, -2.8089, 0.5000),
    (3.8917, -2.7725, 0.5061),
    (3.2858, -2.3681, 0.4645),
    (2.3465, -1.7098, 0.4232),
]


def orthogonalize(x):
    """The nearest orthogonal matrix to each of a stack, roughly: every direction gets a step of the same length."""
    x = x / (1.02 * x.float().norm(dim=(1, 2), keepdim=True) + 1e-7).to(x.dtype)
    tall = x.shape[1] > x.shape[2]
    identity = torch.eye(min(x.shape[1:]), dtype=x.dtype, device=x.device)
    for a, b, c in QUINTICS:
        gram = x.mT @ x if tall else x @ x.mT
        factor = a * identity + b * gram + c * (gram @ gram)
        x = x @ factor if tall else factor @ x
    return x


class Optimizer:
    """Muon for the matrices, RMSProp by rows for the tables, and Adam for the rest.

    Whatever the schedule changes lives in a tensor, so that one compiled step serves the whole run.
    """

    def __init__(self, model):
        self.dtype, device = model.dtype, model.head.device
        self.state = []

        def zeros(*shape):
            self.state.append(torch.zeros(shape, device=device))
            return self.state[-1]

        by_shape = defaultdict(list)
        for weight in model.matrices:
            by_shape[weight.shape].append(weight)
        self.stacks = [
            (weights, zeros(len(weights), m, n), zeros(len(weights), *((m, 1) if m >= n else (1, n))))
            for (m, n), weights in by_shape.items()
        ]
        memories = [layer.memory for layer in model.attentions if layer.memory]
        tables = {model.embedding: "embedding"} | {m.table: "token" if m.order == 1 else "hashed" for m in memories}
        self.tables = [(weight, rate, zeros(len(weight), 1)) for weight, rate in tables.items()]
        taken = {*model.matrices, *tables}
        self.others = [
            (weight, "head" if weight is model.head else "gate", zeros(*weight.shape), zeros(*weight.shape))
            for weight in model.parameters()
            if weight not in taken
        ]
        self.names = list(schedule(1, 0))
        self.values = zeros(len(self.names))

    def follow(self, settings):
        values = torch.tensor(list(settings.values()))
        self.values.copy_(values.pin_memory() if self.values.is_cuda else values, non_blocking=self.values.is_cuda)

    @torch.no_grad()
    def step(self):
        now = dict(zip(self.names, self.values, strict=True))

        for weights, momentum, power in self.stacks:
            grads = torch.stack([weight.grad for weight in weights])
            momentum.lerp_(grads, 1 - now["momentum"])
            moves = orthogonalize(grads.lerp(momentum, now["momentum"]).to(self.dtype))
            # Even out the steps that the neurons take, and keep the length of the whole (Li et al. 2025, NorMuon).
            current = moves.float().square().mean(2 if power.shape[2] == 1 else 1, keepdim=True)
            scales = (power.lerp_(current, 0.05) + 1e-12).rsqrt()
            scales = scales * (current.sum((1, 2), True) / ((current * scales**2).sum((1, 2), True) + 1e-12)).sqrt()
            rate = now["matrix"] * max(1, moves.shape[1] / moves.shape[2]) ** 0.5
            for weight, move, scale in zip(weights, moves, scales, strict=True):
                shrinking = move * weight > 0  # decay only what the step is shrinking anyway
                weight.sub_(rate * (move * scale + now["decay"] * weight * shrinking))

        for weight, rate, power in self.tables:  # one number of state for each row keeps a large table cheap
            power.lerp_(weight.grad.float().square().mean(1, keepdim=True), 0.01)
            spread = (power / (1 - 0.99 ** now["step"])).sqrt()
            weight.copy_(weight - now[rate] * weight.grad / (spread + 1e-10))

        for weight, rate, mean, power in self.others:
            mean.lerp_(weight.grad, 0.2)
            power.lerp_(weight.grad.square(), 0.05)
            spread = (power / (1 - 0.95 ** now["step"])).sqrt()
            weight.sub_(now[rate] * mean / (1 - 0.8 ** now["step"]) / (spread + 1e-10))


def schedule(step, progress):
    pace = min(1.0, 0.02 + (1 - progress) / COOLDOWN)
    return {
        "matrix": pace * MATRIX_LR,
        "embedding": pace * EMBEDDING_LR,
        "token": pace * TOKEN_TABLE_LR,
        "hashed": pace * HASHED_TABLE_LR,
        "head": pace * HEAD_LR,
        "gate": pace * GATE_LR,
        "momentum": MOMENTUM - 0.08 * max(0.0, 1 - step / 200),
        "decay": WEIGHT_DECAY * (1 - progress),
        "step": step,
    }


# ------------------------------------------------------------------------------------------------------------- Training


def train(model, spec, feed):
    size, cuda = model.size, spec.device == "cuda"
    print(size, model.dtype)
    roomy = cuda and torch.cuda.get_device_properties().total_memory > 30e9
    rows = max(1, size.batch // size.length)
    rows_at_once = max(1, (DEVICE_BATCH or (2**16 if roomy else 2**14)) // size.length)
    optimizer = Optimizer(model)
    band = speed_up(model, optimizer, spec)
    inputs, targets = feed.warmup(rows, size.length)  # the step always reads these two tensors

    def step():
        model.zero_grad()
        total = 0
        for x, y in zip(inputs.split(rows_at_once), targets.split(rows_at_once), strict=True):
            loss = model.loss(*model.layers(x, band), y) * (len(x) / rows)
            loss.backward()
            total += loss.detach()
        optimizer.step()
        return total

    # Off the clock: compile, on random tokens. hillstep puts the weights back, and the optimizer is ours to clear.
    optimizer.follow(schedule(1, 0))
    step()
    if cuda:
        step = as_cuda_graph(step)
    for tensor in optimizer.state:
        tensor.zero_()

    steps = 0
    while (progress := feed.progress) < 1:
        steps += 1
        for tensor, fresh in zip((inputs, targets), feed.batch(rows, size.length), strict=True):
            tensor.copy_(fresh)
        optimizer.follow(schedule(steps, progress))
        feed.record(step())


# ---------------------------------------------------------------------------------------------------------------- Speed
# Nothing below changes what is computed.


def speed_up(model, optimizer, spec):
    """Compiles the parts of a step where that pays. Returns FlexAttention's mask for the short windows, if any."""
    cuda = spec.device == "cuda" and TRITON and model.dtype == torch.bfloat16
    if not (cuda or (spec.device == "cpu" and spec.budget_seconds >= 30 and shutil.which("g++"))):
        return None
    for mlp in model.mlps:
        mlp.fused = cuda and torch.cuda.get_device_capability()[0] == 9  # its tiles are cut for a Hopper GPU
    layers = [(layer, "forward") for layer in (*model.attentions, *model.mlps)]  # layers that are alike compile once
    for owner, name in [*layers, (model, "embed"), (model, "loss"), (optimizer, "step")]:
        setattr(owner, name, torch.compile(getattr(owner, name), dynamic=False))
    if not (cuda and "S" in WINDOWS):
        return None
    from torch.nn.attention.flex_attention import create_block_mask

    length = model.size.length
    window = length // 2
    return create_block_mask(lambda b, h, q, k: (k <= q) & (q - k < window), None, None, length, length, spec.device)


def as_cuda_graph(step):
    """Records a step's several hundred kernels, to launch them as one. Python code in it runs only this once."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()
    graph.replay()

    def replay():
        graph.replay()
        return loss

    replay.keeps_alive = step  # and with it every tensor that the kernels point to
    return replay


class FusedLoss(torch.autograd.Function):
    """`F.cross_entropy(cap(x @ head.T), targets)`, with the gradient taken while the logits are still at hand."""

    @staticmethod
    def forward(ctx, x, head, targets):
        raw = F.linear(x, head).float()  # (B * T, V), by far the largest tensor of the step
        squeeze = torch.rsqrt(1 + raw.square() * LOGIT_CAP**-2)  # cap(raw) is raw * squeeze, and its slope squeeze**3
        bits = raw * squeeze * 1.442695  # in base 2, which hardware prefers; being capped, they cannot overflow
        log_total = bits.exp2().sum(-1, keepdim=True).log2()
        is_target = torch.arange(len(head), dtype=torch.int32, device=x.device) == targets.int()[:, None]
        slopes = (((bits - log_total).exp2() - is_target.float()) * squeeze**3).to(x.dtype)
        ctx.save_for_backward(slopes @ head, slopes.T @ x)
        return (log_total / 1.442695 - cap(raw.gather(1, targets[:, None]))).mean()

    @staticmethod
    def backward(ctx, grad):
        x_grad, head_grad = ctx.saved_tensors
        return x_grad * (grad / len(x_grad)), head_grad * (grad / len(x_grad)), None


class FusedMLP(torch.autograd.Function):
    """`relu(x @ up.T) ** 2 @ down.T`, with the activation done inside the product, which saves two trips to memory."""

    @staticmethod
    def forward(ctx, x, up, down):
        hidden = activated_product(x, up)
        ctx.save_for_backward(x, up, down, hidden)
        return hidden @ down.T

    @staticmethod
    def backward(ctx, grad):
        x, up, down, hidden = ctx.saved_tensors
        inner = activated_product(grad, down.T.contiguous(), hidden)
        return inner @ up, inner.T @ x, grad.T @ hidden


TRITON = torch.cuda.is_available() and find_spec("triton") is not None
if TRITON:
    import triton
    import triton.language as tl
    from triton.tools.tensor_descriptor import TensorDescriptor

    @torch.library.custom_op("idea::activated_product", mutates_args=())
    def activated_product(x: torch.Tensor, weight: torch.Tensor, hidden: torch.Tensor | None = None) -> torch.Tensor:
        """`x @ weight.T` through the activation, or, given the activation's output, times the activation's slope."""
        out, backward = x.new_empty(len(x), len(weight)), hidden is not None
        tiles = (x, [128, 64]), (weight, [256, 64]), (hidden if backward else out, [128, 128]), (out, [128, 128])
        tensors = [TensorDescriptor.from_tensor(tensor.contiguous(), tile) for tensor, tile in tiles]
        programs = torch.cuda.get_device_properties().multi_processor_count
        product_kernel[(programs,)](*tensors, len(x), *weight.shape, backward, num_warps=8, num_stages=4 - backward)
        return out

    activated_product.register_fake(lambda x, weight, hidden=None: x.new_empty(len(x), len(weight)))

    @triton.jit
    def product_kernel(x, weight, hidden, out, M, N: tl.constexpr, K: tl.constexpr, BACKWARD: tl.constexpr):
        across = tl.cdiv(N, 256)
        for tile in tl.range(tl.program_id(0), tl.cdiv(M, 128) * across, tl.num_programs(0), flatten=True):
            row, column = tile // across * 128, tile % across * 256
            total = tl.zeros((128, 256), tl.float32)
            for k in range(0, K, 64):
                total = tl.dot(x.load([row, k]), weight.load([column, k]).T, total)
            halves = tl.split(total.reshape(128, 2, 128).permute(0, 2, 1))  # a whole tile would not fit shared memory
            for i in tl.static_range(2):
                if BACKWARD:
                    factor = 2 * tl.sqrt(hidden.load([row, column + 128 * i]).to(tl.float32))
                else:
                    factor = tl.maximum(halves[i], 0)
                out.store([row, column + 128 * i], (halves[i] * factor).to(tl.bfloat16))
