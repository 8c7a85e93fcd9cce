"""Each formula against an independent implementation on the same features, or a case worked by hand."""

import math

import pytest
import torch
from prdc import compute_prdc
from sklearn.linear_model import LogisticRegression
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_isc import isc_features_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric
from torchmetrics.image.fid import FrechetInceptionDistance

from boxpaint.evaluation import probe
from boxpaint.evaluation.metrics import distances, manifold
from boxpaint.evaluation.metrics.distances import frechet_distance, kernel_distance
from boxpaint.evaluation.metrics.inception_score import inception_score, shuffled
from boxpaint.evaluation.metrics.manifold import overlap
from boxpaint.nn.entropy import WHOLE, pixel_entropy


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that every sum runs over several blocks, the last one short."""
    monkeypatch.setattr(distances, "_BLOCK", 64)
    monkeypatch.setattr(manifold, "_BLOCK_VALUES", 5000)


def features(count, width, shift=0.0):
    """Correlated and non-negative, like a network's."""
    mixing = torch.randn(width, width, generator=torch.Generator().manual_seed(1)) / width**0.5
    return (torch.randn(count, width) @ mixing + shift).relu()


def unlabelled(real, generated):
    return overlap(real, generated, [set()] * len(real), [set()] * len(generated))


@pytest.mark.parametrize(("one", "other"), [(300, 200), (20, 200), (20, 10)])
def test_fid_agrees_with_torch_fidelity_even_with_fewer_samples_than_dimensions(one, other):
    a, b = features(one, 48), features(other, 48, 0.3)
    statistics = (fid_features_to_statistics(each.double()) for each in (a, b))
    expected = fid_statistics_to_metric(*statistics, verbose=False)["frechet_inception_distance"]
    assert frechet_distance(a, b) == pytest.approx(expected, abs=1e-4)
    assert frechet_distance(a, a) == pytest.approx(0, abs=1e-9)


def test_fid_agrees_with_torchmetrics():
    a, b, identity = features(300, 48), features(200, 48, 0.3), torch.nn.Identity()
    identity.num_features = 48
    theirs = FrechetInceptionDistance(identity)
    theirs.update(a, real=True)
    theirs.update(b, real=False)
    assert frechet_distance(a, b) == pytest.approx(theirs.compute().item(), abs=1e-4)


def test_kid_agrees_with_torch_fidelity():
    def theirs(a, b, **options):
        return kid_features_to_metric(a, b, verbose=False, **options)["kernel_inception_distance_mean"]

    a, b = features(150, 32), features(150, 32, 0.3)
    assert kernel_distance(a, b) == pytest.approx(theirs(a, b, kid_subsets=1, kid_subset_size=150), abs=1e-5)
    by_subsets = theirs(a, b[:100], kid_subsets=500, kid_subset_size=100)
    assert kernel_distance(a, b[:100]) == pytest.approx(by_subsets, rel=0.01)


def test_the_inception_score_agrees_with_torch_fidelity():
    logits = 3 * torch.randn(103, 20)
    theirs = isc_features_to_metric(logits[shuffled(logits)], splits=5, shuffle=False)
    assert inception_score(logits, 5) == pytest.approx(tuple(theirs.values()), abs=1e-6)


def test_order_has_no_effect_on_the_inception_score():
    by_class = 50 * torch.eye(10).repeat_interleave(100, 0) + torch.randn(1000, 10)
    assert inception_score(by_class, 5) == inception_score(by_class[torch.randperm(1000)], 5)
    assert 9.5 < inception_score(by_class, 5)[0] <= 10  # splits taken in order would give 2


def test_precision_and_recall_agree_with_prdc():
    real, generated = features(250, 16), features(330, 16, 0.4)
    theirs, ours = compute_prdc(real.numpy(), generated.numpy(), 5), unlabelled(real, generated)
    assert (ours.precision, ours.recall) == pytest.approx((theirs["precision"], theirs["recall"]), abs=1e-6)
    assert 0.1 < ours.precision < ours.recall < 1


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_a_collapsed_generator_has_low_recall_and_not_low_precision(jitter):
    real = features(100, 16)
    collapsed = unlabelled(real, real[0] + jitter * torch.randn(100, 16))
    assert collapsed.precision == 1
    assert collapsed.recall <= 0.01


def test_consistency_by_hand():
    real = torch.arange(6.0)[:, None]  # the manifold reaches from -5 to 10
    real_classes = [{"a"}, {"a", "b"}, {"c"}, set(), {"c"}, {"c"}]
    generated = torch.tensor([[0.1], [1.1], [2.1], [3.1], [0.9], [50]])
    generated_classes = [{"a"}, {"a"}, {"a"}, set(), {"b", "c"}, {"c"}]
    found = overlap(real, generated, real_classes, generated_classes)
    assert found.consistency == pytest.approx((1 + 1 / 2 + 0 + 1 + 1 / 3 + 0) / 6)
    assert found.precision == 5 / 6


def test_mask_entropy_by_hand():
    def mask_entropy(shares, background):
        return float(pixel_entropy(((WHOLE, each) for each in shares), torch.empty(1, 4), background).mean())

    shares = torch.tensor([[[1, 0.5, 0, 0.25]], [[0, 0.5, 0, 0.25]]])
    assert mask_entropy(shares, background=False) == pytest.approx(2 * math.log(2) / 4)
    assert mask_entropy(shares, background=True) == pytest.approx(2.5 * math.log(2) / 4)
    assert mask_entropy(shares[:0], background=True) == 0


def test_the_probe_agrees_with_scikit_learn():
    targets = torch.tensor([0] * 100 + [1] * 30 + [2] * 10)
    x = torch.randn(140, 8) + torch.eye(8)[targets]
    x = (x - x.mean(0)) / (x - x.mean(0)).square().mean().sqrt()
    strength = 1 / (probe._WEIGHT_DECAY * len(x))
    theirs = LogisticRegression(C=strength, class_weight="balanced", tol=1e-8).fit(x.double(), targets)
    with torch.no_grad():
        weight, bias = probe.fit_linear(7 * x + 3, targets)
    assert ((7 * x + 3) @ weight + bias).softmax(1).numpy() == pytest.approx(
        theirs.predict_proba(x), abs=1e-4
    )
