"""The kernels behind the region sources, against plain NumPy and SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from apercu.engine.context import Context
from apercu.engine.workbench import Workbench
from apercu.scene.appearance import DIRECTIONS, texture
from apercu.scene.boxes import box_means, integral
from apercu.scene.regions import borders, regions, superpixels
from apercu.scene.scores import tally
from apercu.scene.structure import lines, reach


def measures(source, image):
    bench = Workbench(Context(["photo"], image=np.ascontiguousarray(image, np.uint8)))
    return bench.measure(source, bench.generate(superpixels, ())), regions(bench.context)


def test_regions_follow_the_outlines_of_things(streets):
    found = regions(Context(image=streets[0][0]))
    counts = tally(found.index, len(found), streets[1][0], 9)
    assert counts.max(1).sum() / counts.sum() > 0.96
    assert np.allclose(
        found.centre[:, ::-1],
        ndimage.center_of_mass(found.index + 1, found.index, range(len(found))),
        atol=1e-2,
    )


def test_region_means_and_borders_are_those_of_a_plain_count(streets):
    context = Context(image=streets[0][1])
    found, index = regions(context), regions(context).index
    assert np.allclose(
        found.mean(context.image)[:, 1], ndimage.mean(context.image[..., 1], index, range(len(found)))
    )

    sides = np.vstack(
        [np.c_[index[:-1, :-1].ravel(), other.ravel()] for other in (index[1:, :-1], index[:-1, 1:])]
    )
    pairs, lengths = np.unique(np.sort(sides[sides[:, 0] != sides[:, 1]]), axis=0, return_counts=True)
    assert dict(zip(map(tuple, borders(context)[0]), borders(context)[1], strict=True)) == dict(
        zip(map(tuple, pairs), lengths, strict=True)
    )


def test_a_box_has_the_mean_of_its_cells_and_shrinks_at_the_border(rng):
    cells = rng.random((20, 30, 2), np.float32)
    means = box_means(integral(cells), np.float32([(40, 32)]), np.float32([(8, -4, 8, 4), (0, -500, 4, 4)]))
    assert np.allclose(means[0], [cells[6:8, 10:14].mean((0, 1)), cells[0, 9:11].mean(0)], atol=1e-4)


@pytest.mark.parametrize("direction", range(DIRECTIONS))
def test_stripes_fill_the_bin_of_their_direction(direction):
    rows, columns = np.indices((96, 96))
    angle = np.pi * direction / DIRECTIONS
    stripes = 128 + 60 * np.sin((columns * np.cos(angle) + rows * np.sin(angle)) / 2)
    assert measures(texture, np.dstack([stripes] * 3))[0][:, :DIRECTIONS].mean(0).argmax() == direction


def test_a_pole_is_an_upright_bar_and_stops_the_reach_of_the_wall_beside_it():
    image = np.full((96, 192, 3), 200)
    image[:, 96:100] = 40
    bars, found = measures(lines, image)
    pole, wall = found.index[48, 97], found.index[48, 66]
    assert bars[pole, 9] > 10 * max(bars[pole, 10:12].max(), bars[wall, 9], 0.1)

    steps, ending = measures(reach, image)[0][wall, :2]
    assert (2 * np.exp(steps), ending) == (pytest.approx(96 - found.centre[wall, 0], abs=2), -1)
