"""The `network` extra: a frozen DINOv2 (Oquab et al., 2023) as one more source, at several sizes.

The forward pass is written out because, on a CPU, attention one head at a time in bfloat16 is three
times as fast as the stock float32 model. PyTorch is imported only when a network is first run.
"""

import hashlib
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context, shared_setup
from apercu.engine.sources import Verifier, verifier
from apercu.engine.store import Rows
from apercu.errors import InputError, MissingExtraError
from apercu.io.files import parsed_json, reading
from apercu.scene.appearance import numbered
from apercu.scene.regions import regions

DEFAULT_NETWORK = "facebook/dinov2-small"
SIZES = (224, 336, 476)  # the long side of a 4:3 photo, as the network sees it
CHANNELS, PATCH = 384, 14
_FILES = ("config.json", "model.safetensors")
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)


def _torch() -> Any:
    try:
        import safetensors.torch  # noqa: F401
        import torch
    except ImportError as error:
        raise MissingExtraError("a pretrained network", "network") from error
    return torch


def _fetched(name: str, file: str) -> Path:
    """From a folder, from Hugging Face's cache, or failing those from Hugging Face."""
    if Path(name).is_dir():
        return Path(name) / file
    try:
        import huggingface_hub as hub
    except ImportError as error:
        raise MissingExtraError("a pretrained network", "network") from error
    try:
        cached = hub.try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(name, file))
    except Exception as error:  # the hub's client raises many kinds
        raise InputError(
            f"{name}: is no folder, and could not be fetched from Hugging Face ({type(error).__name__}); "
            f"give a folder that holds {' and '.join(_FILES)}"
        ) from error


class Network:
    """`name` is a model on Hugging Face, or a folder. With a `digest`, other weights are refused."""

    def __init__(self, name: str, digest: str | None = None) -> None:
        self.name, self.digest = str(Path(name).resolve()) if Path(name).is_dir() else name, digest

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine loads the weights itself, in the precision that suits its processor."""
        return Network, (self.name, self.digest)

    @cached_property
    def loaded(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The configuration and the weights."""
        torch = _torch()
        from safetensors.torch import load_file

        with reading(_fetched(self.name, _FILES[0]), "a network's configuration") as file:
            config = parsed_json(file.read_bytes())
            if [config.get(key) for key in ("model_type", "hidden_size", "patch_size")] != [
                "dinov2",
                CHANNELS,
                PATCH,
            ]:
                raise InputError(f"is not DINOv2-small; use {DEFAULT_NETWORK}, or a model tuned from it")
        with (
            reading(_fetched(self.name, _FILES[1]), "a network's weights") as file,
            file.open("rb") as stream,
        ):
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
            if self.digest not in (None, digest):
                raise InputError(
                    "holds other weights than the interpreter learned with; restore them, or learn again"
                )
            self.digest, weights = digest, load_file(file)
        abilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
        kind = torch.bfloat16 if abilities.get("avx512_bf16") or abilities.get("amx_bf16") else torch.float32
        matrices = ("query.", "key.", "value.", "dense.", "mlp.", "projection.")
        return config, {
            name: value.to(kind if any(word in name for word in matrices) else torch.float32)
            for name, value in weights.items()
        }

    def ready(self) -> "Network":
        """Loads it now, so that a fault shows before any long work."""
        _ = self.loaded
        return self

    def features(self, image: Array, size: int) -> Array:
        """(rows, columns, channels), one vector a patch. Any shape of photo gets as many patches."""
        scale = size / PATCH * np.sqrt(0.75 / (image.shape[0] * image.shape[1]))
        rows, columns = (max(round(side * scale), 1) for side in image.shape[:2])
        pixels = cv2.resize(image, (columns * PATCH, rows * PATCH), interpolation=cv2.INTER_AREA)
        pixels = (pixels / np.float32(255) - _MEAN) / _DEVIATION
        patches = pixels.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 4, 1, 3)
        torch = _torch()
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # as in `threads`: more would mostly wait
        try:
            with torch.inference_mode():
                tokens = self._encoded(torch.from_numpy(patches.reshape(rows * columns, -1)), (rows, columns))
        finally:
            torch.set_num_threads(threads)
        return tokens[1:].numpy().reshape(rows, columns, CHANNELS)

    def _encoded(self, patches: Any, grid: tuple[int, int]) -> Any:
        torch, (config, weights) = _torch(), self.loaded
        functions, heads = torch.nn.functional, config["num_attention_heads"]

        def linear(name: str, values: Any) -> Any:
            matrix = weights[f"{name}.weight"].flatten(1)
            return functions.linear(values.to(matrix.dtype), matrix, weights[f"{name}.bias"])

        def normed(name: str, values: Any) -> Any:
            scale, shift = weights[f"{name}.weight"], weights[f"{name}.bias"]
            return functions.layer_norm(values, (CHANNELS,), scale, shift, config["layer_norm_eps"])

        places = weights["embeddings.position_embeddings"][0]
        side = round((len(places) - 1) ** 0.5)
        spread = functions.interpolate(places[1:].T.reshape(1, -1, side, side), grid, mode="bicubic")
        tokens = linear("embeddings.patch_embeddings.projection", patches) + spread[0].flatten(1).T
        tokens = torch.cat([weights["embeddings.cls_token"][0] + places[:1], tokens])
        for layer in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
            given = normed(f"{layer}.norm1", tokens)
            queries, keys, values = (
                linear(f"{layer}.attention.attention.{part}", given).chunk(heads, 1)
                for part in ("query", "key", "value")
            )
            attended = [
                torch.softmax((query * (CHANNELS / heads) ** -0.5) @ key.T.contiguous(), 1)
                @ value.contiguous()
                for query, key, value in zip(queries, keys, values, strict=True)
            ]
            change = linear(f"{layer}.attention.output.dense", torch.cat(attended, 1))
            tokens += change * weights[f"{layer}.layer_scale1.lambda1"]
            hidden = functions.gelu(linear(f"{layer}.mlp.fc1", normed(f"{layer}.norm2", tokens)))
            tokens += linear(f"{layer}.mlp.fc2", hidden) * weights[f"{layer}.layer_scale2.lambda1"]
        return normed("layernorm", tokens)


@shared_setup
def network_features(context: Context, size: int) -> Array:
    return context.network.features(context.image, size)


def _at_regions(context: Context, rows: Rows, size: int) -> Array:
    grid, found = network_features(context, size), regions(context)
    last = np.array(grid.shape[1::-1]) - 1
    where = ((found.centre[rows["region"]] + 0.5) / found.index.shape[::-1] * (last + 1) - 0.5).clip(0, last)
    (left, top), (right, bottom) = where.astype(int).T, np.ceil(where).astype(int).T
    across, down = (where % 1).astype(np.float32).T[..., None]
    upper, lower = (grid[row, left] * (1 - across) + grid[row, right] * across for row in (top, bottom))
    return upper * (1 - down) + lower * down


def _source(size: int) -> Verifier:
    name, function = f"network at {size} px", partial(_at_regions, size=size)
    function.__doc__ = (
        f"The features of a frozen DINOv2-small at the region's centre, on the photo at {size} px."
    )
    return verifier("region", name=name, measures=numbered(name, CHANNELS), needs=["photo", "network"])(
        function
    )


NETWORK_SOURCES = tuple(map(_source, SIZES))
