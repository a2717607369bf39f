import pytest
import segmentation_models_pytorch as smp
import torch

from rhythmseg.networks.deeplab import DeepLab


@pytest.mark.parametrize("bins", [32, 64])
def test_outputs_and_gradients_are_those_of_the_stock_network(bins):
    torch.manual_seed(0)
    ours = DeepLab(classes=3).deeplab.eval()
    stock = smp.DeepLabV3Plus("resnet18", encoder_weights=None, in_channels=1, classes=3).eval()
    stock.load_state_dict(ours.state_dict())
    features = torch.randn(1, 1, bins, 208)
    outputs = [network(features) for network in (ours, stock)]
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
    sum(output.square().mean() for output in outputs).backward()
    for own, theirs in zip(ours.parameters(), stock.parameters()):
        torch.testing.assert_close(own.grad, theirs.grad, atol=1e-4, rtol=1e-3)
