"""Each block against the paper's equations, written out plainly."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

from sardet_model.anchors import anchors
from sardet_model.engines.pytorch import Deployed
from sardet_model.network.attention import EMA, ECBlock, GCBlock, GEBlock
from sardet_model.network.blocks import SPPF, EMABottleneck, LRBlock, LRBottleneck
from sardet_model.network.fusion import IFM
from sardet_model.network.head import distances
from sardet_model.network.lrmsnet import LRMSNet
from sardet_model.network.neck import FusionNode
from sardet_model.settings import VARIANTS


def random(block):
    torch.manual_seed(0)
    for parameter in block.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return block.double().eval()


@pytest.fixture
def x():
    return torch.randn(2, 32, 5, 7, generator=torch.Generator().manual_seed(1)).double()


def test_gc_block_is_equation_1(x):
    block = random(GCBlock(32))
    w1, norm, _, w2 = block.transform
    for image, output in zip(x, block(x), strict=True):
        positions = list(image.flatten(1).T)
        keys = [torch.exp(block.pool.key.weight[0] @ p) for p in positions]
        context = sum(key / sum(keys) * p for key, p in zip(keys, positions, strict=True))
        torch.testing.assert_close(output, image + w2(norm(w1(context)).relu())[:, None, None])


def test_ec_block_is_algorithm_1(x):
    block = random(ECBlock(32))
    k = F.conv2d(x, block.pool.key.weight[..., None, None]).view(2, 1, -1, 1).softmax(2)
    v = F.conv2d(x, block.value.weight[..., None, None], block.value.bias).view(2, 1, 32, -1)
    y = torch.matmul(v, k).view(2, 32, 1, 1)
    y = block.mix(y.squeeze(-1).transpose(-1, -2)).transpose(-1, -2).unsqueeze(-1)
    torch.testing.assert_close(block(x), x * y.sigmoid().expand_as(x))


def test_ge_block_is_equations_7_to_9(x):
    block = random(GEBlock(32))
    torch.testing.assert_close(block(x), block.ec(block.gc(x)) + x)


def test_lr_bottleneck_is_algorithm_2(x):
    block = random(LRBottleneck(32))
    assert (block.large.conv.kernel_size, block.small.conv.kernel_size) == ((5, 5), (3, 3))
    m = F.silu(block.small.norm(block.small.conv(F.silu(block.large.norm(block.large.conv(x))))))
    torch.testing.assert_close(block(x), x + block.ffn(block.ge(m)))


def test_lr_block_loops_one_branch_through_its_bottlenecks(x):
    block = random(LRBlock(32, 32, 2))
    enter, first, second = block.deep
    joined = torch.cat([second(first(enter(x))), block.shallow(x)], 1)
    torch.testing.assert_close(block(x), block.join(joined))


def test_sppf_pools_5_9_and_13_cells(x):
    block = random(SPPF(32))
    pyramid = [F.max_pool2d(block.reduce(x), k, 1, k // 2) for k in (1, 5, 9, 13)]
    torch.testing.assert_close(block(x), block.join(torch.cat(pyramid, 1)))


def test_ema_equals_its_form_with_groups_in_the_batch(x):
    block = random(EMA(32))
    groups = x.reshape(16, 4, 5, 7)
    strips = torch.cat([groups.mean(3, keepdim=True), groups.mean(2)[..., None]], 2)
    rows, columns = torch.nn.Conv2d.forward(block.strip, strips).sigmoid().split([5, 7], 2)
    x1 = block.norm(groups * rows * columns.transpose(2, 3))
    x2 = torch.nn.Conv2d.forward(block.local, groups)
    votes = sum(a.mean((2, 3)).softmax(1)[:, None] @ b.flatten(2) for a, b in ((x1, x2), (x2, x1)))
    torch.testing.assert_close(block(x), (groups * votes.view(16, 1, 5, 7).sigmoid()).view_as(x))


def test_ema_bottleneck_is_equation_15(x):
    block = random(EMABottleneck(32))
    torch.testing.assert_close(
        block(x), block.ema(block.residual.second(block.residual.first(x)) + x)
    )


def test_ifm_is_equations_13_and_14():
    block = random(IFM((8, 16, 32)))
    p3, p4, p5 = (torch.randn(1, 8 << i, 8 >> i, 8 >> i).double() for i in range(3))
    fam, ffm = block.targets[1]
    up = F.interpolate(fam.convs[2](p5), (4, 4), mode="bilinear")
    aligned = torch.cat([fam.convs[0](F.avg_pool2d(p3, 2)), fam.convs[1](p4), up], 1)
    outputs = block([p3, p4, p5])
    torch.testing.assert_close(outputs[1], ffm.ge(ffm.fuse(aligned)))
    assert [level.shape for level in outputs] == [p3.shape, p4.shape, p5.shape]


def test_fusion_weights_are_positive_and_normalised(x):
    node = random(FusionNode((32, 32, 32), 64))
    node.shares.data[:] = torch.tensor([3.0, 1.0, -2.0])
    expected = node.block(torch.cat([x * 3 / 4.0001, 2 * x / 4.0001, 0 * x], 1))
    torch.testing.assert_close(node(x, 2 * x, 3 * x), expected)


def test_size_is_within_5_percent_of_the_papers():
    network = LRMSNet(80, channels=3).eval()
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, 640, 640))
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(4.36e6, rel=0.05)
    assert counter.get_total_flops() == pytest.approx(12.6e9, rel=0.05)


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_predicts_at_every_anchor_and_fuses_exactly(variant):
    network = LRMSNet(3, variant=variant).eval()
    grey = torch.randint(256, (2, 64, 96), dtype=torch.uint8)
    logits, sides = network(grey[:, None].float())
    assert logits.shape == (2, len(anchors(64, 96)), 3)
    torch.testing.assert_close(Deployed(network)(grey), (logits, distances(sides)))
