"""Makes src/apercu/shape/encoder.npz from invented classes alone. Needs PyTorch, which apercu does not.

    python tools/learn_shape_encoder.py CACHE_FOLDER

About 7 minutes of one core go to the shapes and 6 to the network. Both are kept in the folder, so a
second run only fits the projection. Saved classifiers notice new weights, and relearn from their examples.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from apercu.archive.atomic import replacing
from apercu.errors import InputError
from apercu.shape import views
from apercu.shape.encoder import CONTEXT_REACH, run_network
from apercu.shape.invented import invent
from apercu.shape.surface import Surface

TARGET = Path(__file__).resolve().parents[1] / "src/apercu/shape/encoder.npz"
BLOCKS, CLASSES_A_BLOCK, MEMBERS = 12, 1000, 4
STORED_KEYS, TRAINED_KEYS = 80, 56
STEPS, CLASSES_A_STEP, RATE, DECAY, JITTER = 3200, 96, 3e-3, 0.05, 0.35
CLASS_TEMPERATURE, KEY_TEMPERATURE = 0.18, 0.15
LOCAL, PLACED, MESSAGE, TRAITS, CODE, EMBEDDING = 128, 192, 32, 28, 32, 256
LEADING, DIMENSIONS = 32, 512
BLOCK_WEIGHTS = (1.0, 1.0, 0.8, 0.4, 0.8, 1.4)


def scanned(kind: int, member: int) -> dict:
    """A member of an invented class as a scanner might leave it, with the truth about it."""
    rng = np.random.default_rng([kind, member])
    points, parts, spacing = invent(kind, rng)
    rows, fault, poor = np.arange(len(points)), rng.random() if member else 1.0, kind % 11 == 0
    if fault < 0.45:
        rows = views.cut(points, rng.uniform(0.1, 0.42), rng)
    elif fault < 0.65:
        rows = views.one_side(points, views.random_direction(rng), spacing, rng)
    if len(rows) < 128:
        rows = np.arange(len(points))
    lost = np.delete(points, rows, axis=0)
    sparse = rng.random() < (0.8 if poor else 0.06)
    rows = rows[: int(np.exp(rng.uniform(np.log(120), np.log(1000)))) if sparse else 2048]
    noise = rng.uniform(0, 0.05) * (rng.random() < (0.7 if poor else 0.2))
    surface = Surface(views.stretched(points[rows], 0.08, rng) + rng.normal(0, noise, (len(rows), 3)))
    keys = rows[surface.rows[surface.chosen[:STORED_KEYS]]]
    if len(keys) < STORED_KEYS:
        raise InputError("too few points")
    gaps = np.linalg.norm(points[keys, None] - lost[:600], axis=2).min(axis=1, initial=9)
    return {
        "features": surface.features[:STORED_KEYS],
        "weight": np.bincount(surface.path[:STORED_KEYS].argmin(axis=0), surface.weight, STORED_KEYS),
        "path": surface.path[:STORED_KEYS, :STORED_KEYS],
        "histograms": surface.histograms,
        "place": points[keys],
        "part": parts[keys],
        "rim": np.exp(-((gaps / 0.2) ** 2)),
        "lost": len(lost) / len(points),
        "sided": 0.45 <= fault < 0.65,
    }


def block_of_shapes(number: int, cache: Path) -> dict:
    file = cache / f"inv{number}.npz"
    if not file.exists():
        shapes = []
        for kind in range(number * CLASSES_A_BLOCK, (number + 1) * CLASSES_A_BLOCK):
            try:
                shapes += [scanned(kind, member) for member in range(MEMBERS)]
            except InputError:
                continue
        np.savez(
            file, **{name: np.array([shape[name] for shape in shapes], np.float16) for name in shapes[0]}
        )
    return dict(np.load(file))


class Encoder(nn.Module):
    """`encoder.run_network`, on batches and with gradients."""

    def __init__(self, features: int, pairs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(features, LOCAL), nn.Linear(LOCAL, LOCAL)
        self.message = nn.Linear(LOCAL, MESSAGE)
        self.third = nn.Linear(LOCAL + MESSAGE * len(CONTEXT_REACH), PLACED)
        self.overall = nn.Linear(LOCAL, PLACED, bias=False)
        self.keys, self.traits = nn.Linear(PLACED, 1 + CODE), nn.Linear(PLACED, TRAITS)
        self.whole = nn.Linear(LOCAL + PLACED + pairs + TRAITS * (TRAITS + 1) // 2, 2 + EMBEDDING)

    def forward(self, inputs, weight, path, histograms):
        local, weight = self.second(self.first(inputs).relu()).relu(), weight[:, None]
        message, seen, overall = self.message(local), [local], weight @ local
        for reach in CONTEXT_REACH:
            near = (1 - path / reach).clamp(min=0) ** 2 * weight
            seen.append(near @ message / near.sum(2, keepdim=True))
        placed = (self.third(torch.cat(seen, 2)) + self.overall(overall)).relu()
        traits = self.traits(placed)
        traits = traits - weight @ traits
        moments = (traits.mT * weight) @ traits
        trace = moments.diagonal(0, 1, 2).sum(1)[:, None, None] + 1e-3
        one = torch.eye(TRAITS, dtype=moments.dtype)
        root, inverse = moments / trace, one
        for _ in range(4):
            step = 1.5 * one - 0.5 * inverse @ root
            root, inverse = root @ step, step @ inverse
        spread = (root * trace.sqrt())[:, *np.triu_indices(TRAITS)]
        pooled = (torch.cat([overall, weight @ placed], 2)[:, 0] + 0.01).sqrt()
        return self.keys(placed).float(), self.whole(torch.cat([pooled, histograms, spread], 1)).float()


def loss(keys, whole, truth):
    """Members of a class should be alike, and so should keys at like places on like parts."""
    shapes, unit = len(whole), functional.normalize(whole[:, 2:], dim=1)
    classmates = torch.block_diag(*[1 - torch.eye(MEMBERS)] * (shapes // MEMBERS))
    odds = functional.log_softmax(unit @ unit.T / CLASS_TEMPERATURE - 1e4 * torch.eye(shapes), 1)
    of_classes = -(odds * classmates).sum() / classmates.sum()

    codes, place, part = functional.normalize(keys[..., 1:], dim=2), truth["place"], truth["part"]
    place[..., 1].abs_()  # left and right cannot be told apart
    near = (-(torch.cdist(place[::2], place[1::2]) ** 2) / 0.25).clamp(min=-20).exp() + 0.02
    alike = near * (part[::2, :, None] == part[1::2, None])
    odds = codes[::2] @ codes[1::2].mT / KEY_TEMPERATURE
    of_keys = sum(
        -(odds.log_softmax(d) * alike / (alike.sum(d, keepdim=True) + 0.05)).sum(d).mean() for d in (1, 2)
    )

    faults = torch.stack([(truth["lost"] > 0) & (truth["sided"] == 0), truth["sided"] > 0], 1).float()
    of_rims = functional.binary_cross_entropy_with_logits(keys[..., 0], truth["rim"])
    return (
        of_classes
        + of_keys / 4
        + 2 * of_rims
        + functional.binary_cross_entropy_with_logits(whole[:, :2], faults) / 2
    )


def trained(cache: Path) -> dict:
    blocks = [block_of_shapes(number, cache) for number in range(BLOCKS)]
    features, pairs = (blocks[0][name].astype(np.float32) for name in ("features", "histograms"))
    deviation = features.std(axis=(0, 1))
    model = {
        "feature_mean": features.mean(axis=(0, 1)),
        "feature_unit": np.sqrt(deviation * deviation.mean()),
    }
    model |= {"pair_mean": pairs.mean(axis=0), "pair_unit": 4 * pairs.std(axis=0).mean()}
    data = {
        name: torch.from_numpy(np.concatenate([block.pop(name) for block in blocks]))
        for name in list(blocks[0])
    }
    units = {name: torch.tensor(value) for name, value in model.items()}
    owner = data["path"][:, :TRAINED_KEYS].argmin(1)
    data["weight"] = torch.zeros(len(owner), TRAINED_KEYS).scatter_add_(1, owner, data["weight"].float())
    data["path"] = data["path"][..., :TRAINED_KEYS]
    for name in ("features", "path", "place", "part", "rim"):
        data[name] = data[name][:, :TRAINED_KEYS]

    torch.manual_seed(0)
    network = Encoder(features.shape[2], pairs.shape[1])
    matrices, biases = ([p for p in network.parameters() if p.ndim == rank] for rank in (2, 1))
    optimisers = [
        torch.optim.Muon(matrices, lr=RATE, weight_decay=DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(biases, lr=RATE, weight_decay=0),
    ]
    shapes = CLASSES_A_STEP * MEMBERS
    noise = JITTER * torch.randn(shapes + 1000, TRAINED_KEYS, features.shape[2]).bfloat16()
    for step in range(STEPS):
        rows = (
            torch.randperm(len(owner) // MEMBERS)[:CLASSES_A_STEP, None] * MEMBERS + torch.arange(MEMBERS)
        ).ravel()
        batch = {name: values[rows].float() for name, values in data.items()}
        (first, second) = torch.randint(1000, (2,))
        inputs = ((batch["features"] - units["feature_mean"]) / units["feature_unit"]).bfloat16()
        inputs += noise[first : first + shapes] + 0.6 * noise[second : second + shapes, :1]
        histograms = (batch["histograms"] - units["pair_mean"]) / units["pair_unit"]
        with torch.autocast("cpu", torch.bfloat16):
            outputs = network(
                inputs, batch["weight"].bfloat16(), batch["path"].bfloat16(), histograms.bfloat16()
            )
        (total := loss(*outputs, batch)).backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / 30, 1, (STEPS - step) / (0.7 * STEPS))
            optimiser.step()
            optimiser.zero_grad()
        if step % 200 == 0:
            print(f"step {step}: loss {total.item():.2f}", flush=True)
    return model | {name: value.numpy() for name, value in network.state_dict().items()}


def with_projection(model: dict, shapes: dict) -> dict:
    """Adds the projection to a signature, on axes along which members of a class vary independently."""
    inputs = (shapes["features"][:2000].astype(np.float32) - model["feature_mean"]) / model["feature_unit"]
    variances, directions = np.linalg.eigh(np.cov(inputs.reshape(-1, inputs.shape[2]).T))
    model = model | {"leading": directions[:, -LEADING:] * variances[-LEADING:] ** -0.25}
    model = {name: np.float16(value).astype(np.float32) for name, value in model.items()}
    columns = (shapes[name].astype(np.float32) for name in ("features", "weight", "path", "histograms"))
    blocks = [
        np.array(block)
        for block in zip(*(run_network(model, *row)[2] for row in zip(*columns, strict=True)), strict=True)
    ]
    scales = [
        np.full(b.shape[1], w / np.sqrt(b.var(axis=0).sum()))
        for b, w in zip(blocks, BLOCK_WEIGHTS, strict=True)
    ]
    rows, scale = np.hstack(blocks), np.concatenate(scales).astype(np.float32)
    centred = (rows - rows.mean(axis=0)) * scale
    directions = np.linalg.eigh(centred.T @ centred)[1][:, -DIMENSIONS:]
    members = (centred @ directions).reshape(-1, MEMBERS, DIMENSIONS)
    whole = 1.0 - shapes["sided"].reshape(-1, MEMBERS, 1)
    residuals = (
        members - (members * whole).sum(axis=1, keepdims=True) / whole.sum(axis=1, keepdims=True)
    ) * whole
    residuals = residuals.reshape(-1, DIMENSIONS).astype(float)
    within, turn = np.linalg.eigh(residuals.T @ residuals / (whole.sum(dtype=float) - len(members)))
    projection = scale[:, None] * (directions @ turn) / np.sqrt(within.mean())
    return model | {
        "signature_mean": rows.mean(axis=0),
        "projection": projection,
        "within": within / within.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cache", type=Path)
    cache = parser.parse_args().cache
    cache.mkdir(parents=True, exist_ok=True)
    if not (cache / "network.npz").exists():
        np.savez(cache / "network.npz", **trained(cache))
    first, second = block_of_shapes(0, cache), block_of_shapes(1, cache)
    shapes = {name: np.concatenate([first[name], second[name]]) for name in first}
    model = with_projection(dict(np.load(cache / "network.npz")), shapes)
    with replacing(TARGET) as stream:
        np.savez_compressed(stream, **{name: np.float16(value) for name, value in model.items()})


if __name__ == "__main__":
    main()
