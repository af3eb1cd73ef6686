"""Sources for lines and shapes: straight edges, bars, the reach of even colour, and merged segments."""

import cv2
import numpy as np

from apercu.arrays import Array
from apercu.compiled import kernel
from apercu.engine.context import Context, shared_setup
from apercu.engine.sources import verifier
from apercu.engine.store import Rows
from apercu.scene.appearance import numbered, texture_maps
from apercu.scene.boxes import box_means, cells_of, integral
from apercu.scene.light import half_lab, light
from apercu.scene.regions import borders, regions

_FRAME = np.array(
    [(0, 0, 12, 12), (-10, 0, 8, 6), (10, 0, 8, 6), (0, -12, 6, 10), (0, 12, 6, 10)], np.float32
)
_RAYS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)], np.int32)
_CONTRASTS = np.array([0.08, 0.25], np.float32)
_MERGES = (150.0, 800.0, 4000.0)


@shared_setup
def line_maps(context: Context) -> Array:
    """At half size: short and long edges of each sign, and thin and thick bars, upright and level."""
    image, maps = light(context, 1), []
    edge, thin, thick = (
        np.array([-1, 0, 1], np.float32),
        np.array([-1, 0, 2, 0, -1], np.float32),
        np.array([-1, -1, 0, 1, 2, 1, 0, -1, -1], np.float32) / 2,
    )
    for length, across in ((7, edge), (21, edge), (15, thin), (15, thick)):
        along = np.full(length, 1 / length, np.float32)
        for kernels in ((across, along), (along, across)):
            response = cv2.sepFilter2D(image, -1, *kernels)
            maps += [np.maximum(response, 0), np.maximum(-response, 0)]
    return cv2.merge(maps)


@shared_setup
def line_sums(context: Context) -> tuple[Array, Array]:
    maps = line_maps(context)
    return regions(context).mean(maps, 2), integral(np.ascontiguousarray(cells_of(maps, 2)[..., :8]))


@verifier("region", measures=numbered("lines", 16 + 8 * len(_FRAME)), needs=["photo"])
def lines(context: Context, rows: Rows) -> Array:
    """Straight edges and bars, upright and level, in the region and framing it."""
    own, sums = line_sums(context)
    framing = box_means(sums, regions(context).centre[rows["region"]], _FRAME)
    return np.sqrt(abs(np.hstack([own[rows["region"]], framing.reshape(len(rows), -1)])))


@kernel
def _reaches(image: Array, centre: Array, colours: Array, rays: Array, contrasts: Array) -> Array:
    height, width = image.shape[:2]
    found = np.zeros((len(centre), len(rays), len(contrasts), 2), np.float32)
    for n in range(len(centre)):
        gain = 1 / (colours[n, 0] + 40)
        for ray in range(len(rays)):
            x, y, steps, level = int(centre[n, 0] / 2), int(centre[n, 1] / 2), 0, 0
            while level < len(contrasts):
                x, y, steps = x + rays[ray, 0], y + rays[ray, 1], steps + 1
                change, distance = 0.0, np.inf
                if 0 <= x < width and 0 <= y < height and steps < 64:
                    change = (image[y, x, 0] - colours[n, 0]) * gain
                    hue = abs(image[y, x, 1] - colours[n, 1]) + abs(image[y, x, 2] - colours[n, 2])
                    distance = abs(change) + 2 * hue * gain
                while level < len(contrasts) and distance > contrasts[level]:
                    found[n, ray, level, 0], found[n, ray, level, 1] = (
                        np.log(np.float32(steps)),
                        np.sign(change),
                    )
                    level += 1
    return found


@verifier("region", measures=numbered("reach", 2 * len(_RAYS) * len(_CONTRASTS)), needs=["photo"])
def reach(context: Context, rows: Rows) -> Array:
    """How far the region's colour carries on in eight directions, and whether it ends in light or dark."""
    found, which = regions(context), rows["region"]
    return _reaches(half_lab(context), found.centre[which], found.colour[which], _RAYS, _CONTRASTS)


@kernel
def merged(pairs: Array, differences: Array, area: Array, appetite: float) -> Array:
    """Felzenszwalb and Huttenlocher (2004), on regions whose `pairs` come least different first."""
    root, size, inner = np.arange(len(area)), area.copy(), np.zeros(len(area), np.float32)
    for n in range(len(pairs)):
        one, other = pairs[n, 0], pairs[n, 1]
        while root[one] != one:
            root[one] = root[root[one]]
            one = root[one]
        while root[other] != other:
            root[other] = root[root[other]]
            other = root[other]
        bound = min(inner[one] + appetite / size[one], inner[other] + appetite / size[other])
        if one != other and differences[n] <= bound:
            root[other], inner[one] = one, differences[n]
            size[one] += size[other]
    for n in range(len(root)):
        while root[n] != root[root[n]]:
            root[n] = root[root[n]]
    return root


@shared_setup
def contrasts(context: Context) -> Array:
    """How unlike each pair of touching regions is, in colour and texture."""
    pairs, found = borders(context)[0], regions(context)
    strength = texture_maps(context)[0][:, 0, :8].sum(1)
    looks = np.column_stack([np.log(found.colour[:, 0] + 30) * 30, found.colour[:, 1:], 1.5 * strength])
    return np.linalg.norm(looks[pairs[:, 0]] - looks[pairs[:, 1]], axis=1).astype(np.float32)


@shared_setup
def segments(context: Context) -> list[Array]:
    """The segment of each region, at three degrees of merging."""
    order = np.argsort(contrasts(context), kind="stable")
    pairs, differences = borders(context)[0][order], contrasts(context)[order]
    return [merged(pairs, differences, regions(context).area, appetite) for appetite in _MERGES]


@kernel
def group_summary(group: Array, weight: Array, values: Array) -> tuple[Array, Array, Array]:
    """The weighted mean, the least and the greatest of (n, k) values over each row's group."""
    count, kinds = values.shape
    sums, total = np.zeros((count, kinds), np.float32), np.zeros(count, np.float32)
    least, most = np.full((count, kinds), np.inf, np.float32), np.full((count, kinds), -np.inf, np.float32)
    for n in range(count):
        g = group[n]
        total[g] += weight[n]
        for k in range(kinds):
            sums[g, k] += weight[n] * values[n, k]
            least[g, k], most[g, k] = min(least[g, k], values[n, k]), max(most[g, k], values[n, k])
    for g in range(count):
        for k in range(kinds):
            sums[g, k] /= max(total[g], 1e-9)
    return sums, least, most


@verifier("region", measures=numbered("outline", 20 * len(_MERGES)), needs=["photo"])
def outline(context: Context, rows: Rows) -> Array:
    """Size, extent, fill, colour and texture of the larger segments that the region belongs to."""
    found, which = regions(context), rows["region"]
    where = found.centre / np.array(found.index.shape[::-1], np.float32)
    values = np.hstack([where, found.colour / 255, texture_maps(context)[0][:, 1, [0, 2, 4, 6, 8, 15]]])
    measures = []
    for segment in segments(context):
        mean, least, most = (part[segment[which]] for part in group_summary(segment, found.area, values))
        area = np.bincount(segment, found.area)[segment[which], None] / found.index.size
        extent = most[:, :2] - least[:, :2] + 0.02
        inside = (where[which] - least[:, :2] + 0.01) / extent
        fill = np.log(area / extent.prod(1, keepdims=True))
        measures += [mean[:, 1:], least[:, 1:2], most[:, 1:2], np.log(extent), inside, np.log(area), fill]
        measures.append(np.sqrt(extent))
    return np.hstack(measures)
