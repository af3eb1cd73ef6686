import sys

import cv2
import numpy as np
import pytest

import apercu
from apercu.errors import MissingExtraError
from apercu.scene.network import CHANNELS, Network


def test_without_the_extra_the_error_says_how_to_get_it(streets, monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors", None)
    monkeypatch.setitem(sys.modules, "safetensors.torch", None)
    with pytest.raises(MissingExtraError, match=r"\[network\]"):
        apercu.Interpreter.learn(*streets, list("abcdefghi"), network=True)


@pytest.mark.parametrize("is_telling", [True, False])
def test_a_network_is_used_only_if_it_pays(rng, monkeypatch, is_telling):
    """The classes differ by one bit of blue, which only this stand-in for a network can see."""

    def features(self, image, size):
        telling = cv2.resize((image[..., 2] % 2).astype(np.float32), (16, 12), interpolation=cv2.INTER_AREA)
        return np.repeat(telling[..., None] * is_telling, CHANNELS, axis=2)

    def pair():
        labels = np.kron(rng.integers(2, size=(2, 2)), np.ones((36, 48))).astype(np.uint8)
        image = rng.integers(128, size=(72, 96, 3), dtype=np.uint8) * 2
        return (
            (image + labels[..., None], labels)
            if is_telling
            else (image // 8 + 150 * labels[..., None], labels)
        )

    monkeypatch.setattr(Network, "ready", lambda self: self)
    monkeypatch.setattr(Network, "features", features)
    monkeypatch.setattr("apercu.scene.lessons.VIEWS_WITH_NETWORK", 1)  # another view would lose the bit
    interpreter = apercu.Interpreter.learn(
        *zip(*(pair() for _ in range(9)), strict=True), ["a", "b"], network=True
    )

    assert (interpreter.network is not None) == is_telling
    assert interpreter.evaluate(*zip(*(pair() for _ in range(4)), strict=True)).pixel_accuracy > 0.85


def test_features_are_those_of_transformers_and_other_weights_are_refused(tmp_path, streets):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=CHANNELS, num_hidden_layers=2, num_attention_heads=6, image_size=70
    )
    model = transformers.Dinov2Model(config).eval()
    for weights in model.parameters():
        weights.data += 0.05 * torch.randn_like(weights)
    model.save_pretrained(tmp_path)
    image = streets[0][0][:168, :224]
    pixels = torch.tensor((image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()

    expected = model(pixels.permute(2, 0, 1)[None]).last_hidden_state[0, 1:].detach().numpy()

    assert abs(Network(str(tmp_path)).features(image, 224).reshape(expected.shape) - expected).mean() < 0.02
    with pytest.raises(apercu.InputError, match="other weights"):
        Network(str(tmp_path), digest="0" * 64).ready()
