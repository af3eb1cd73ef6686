import base64
import json

import numpy as np
import pytest
from PIL import Image

from apercu import InputError
from apercu.io.class_lists import read_classes
from apercu.io.images import png_bytes
from apercu.io.labelled_photos import read_labelled_photos
from apercu.io.labels import read_labelme

TRUTH = np.full((20, 30), 255, np.uint8)
TRUTH[:8], TRUTH[10:] = 0, 1
COLOURS = np.zeros((256, 3), np.uint8)
COLOURS[:2] = (70, 130, 180), (128, 64, 128)
BY_NUMBER, BY_COLOUR = {0: "sky", 1: "wet road"}, {(70, 130, 180): "sky", (128, 64, 128): "wet road"}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray | Image.Image):
            (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(folder / name)
        else:
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return folder


def labelme(*shapes):
    drawn = [{"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes]
    return {"imageWidth": 30, "imageHeight": 20, "imageData": None, "shapes": drawn}


PHOTO, PALETTE = COLOURS[TRUTH], Image.fromarray(TRUTH)
PALETTE.putpalette(COLOURS.tobytes())
NAMES, HUES = ["sky", "road"], {"sky": "#4682b4", "road": [128, 64, 128]}
DRAWN = labelme(
    ("sky", "rectangle", [[29, 7], [0, 0]]), ("Road", "polygon", [[0, 10], [29, 10], [29, 19], [0, 19]])
)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.json", '["sky", "wet road"]', BY_NUMBER),
        ("a.json", '{"1": "wet road", "0": "sky"}', BY_NUMBER),
        ("a.JSON", '\ufeff{"sky": 0, "wet road": 1}', BY_NUMBER),
        ("a.txt", "__ignore__\r\nsky\r\n\r\nwet road\r\n", BY_NUMBER),
        ("a.txt", "0 sky\n1: wet road", BY_NUMBER),
        ("a.csv", "id;name\n0;sky\n1;wet road\n;\n", BY_NUMBER),
        ("a.csv", 'name,r,g,b\nsky, 70, 130, 180\n"wet road",128,64,128', BY_COLOUR),
        ("a.txt", "70 130 180\tsky\n128 64 128\twet road", BY_COLOUR),
        ("a.txt", "# label:color_rgb:parts:actions\nsky:70,130,180::\nwet road:128,64,128::", BY_COLOUR),
        ("a.txt", "#4682b4 sky\nwet road #804080", BY_COLOUR),
        ("a.txt", "sky\nlane 1\nlane 2", {0: "sky", 1: "lane 1", 2: "lane 2"}),
        ("a.csv", "Name\nsky\nwet road", BY_NUMBER),
        (
            "a.csv",
            'Our classes\n"B","G","R","Class","Note"\n180.0,130,70,sky,x\n128,64,128,wet road',
            BY_COLOUR,
        ),
        ("a.csv", "id,name,color\n0,sky,#4682b4\n1,wet road,#804080", BY_NUMBER | BY_COLOUR),
    ],
)
def test_lists_of_classes_as_people_write_them(tmp_path, name, text, expected):
    assert read_classes(write(tmp_path, {name: text}) / name) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"images/a.jpg": PHOTO, "labels/a.png": TRUTH, "classes.json": NAMES},
        {"Images/A.JPG": PHOTO, "Masks/a_mask.PNG": np.dstack([TRUTH] * 3), "Classes.txt": "sky\nroad"},
        {"train/images/a.png": PHOTO, "train/labels/a.png": TRUTH.astype(np.uint16), "classes.json": NAMES},
        {"images/a.jpg": PHOTO, "labels/a.png": PALETTE, "classes.json": NAMES},
        {"images/a.jpg": PHOTO, "labels/a.png": PALETTE, "classes.json": HUES},
        {"a.jpg": PHOTO, "a.png": PHOTO, "classes.json": HUES, "._a.jpg": "a resource fork"},
        {
            "a.png": PHOTO,
            "a_L.png": np.dstack([PHOTO | 1, 255 * (TRUTH < 2).astype(np.uint8)]),
            "classes.txt": "sky #4783b5\nroad #814181",
        },
        {"a.jpg": PHOTO, "a.png": (TRUTH + 1) * 5, "classes.json": {"Void": 0, "sky": 5, "road": 10}},
        {"a.jpg": PHOTO, "a.json": DRAWN, "labels.txt": "sky\nroad"},
    ],
)
def test_every_layout_gives_the_same_labels(tmp_path, files):
    photos = read_labelled_photos(write(tmp_path, files))
    assert (photos.classes, len(photos.images), photos.unlabelled) == (("sky", "road"), 1, [])
    assert np.array_equal(photos.labels[0], TRUTH)


def test_what_labelme_leaves_bare_is_background_and_photos_without_labels_are_listed(tmp_path):
    photos = read_labelled_photos(write(tmp_path, {"a.jpg": PHOTO, "a.json": DRAWN, "b.jpg": PHOTO}))
    assert (photos.classes, photos.unlabelled) == (("background", "Road", "sky"), [tmp_path / "b.jpg"])
    assert photos.labels[0][[0, 9, 15], 0].tolist() == [2, 0, 1]


def test_labels_are_renumbered_as_the_known_classes(tmp_path):
    write(tmp_path, {"test/a.jpg": PHOTO, "test/a.png": TRUTH, "classes.json": NAMES})
    assert read_labelled_photos(tmp_path, known=["Road", "car", "sky"]).labels[0][[0, 9, 15], 0].tolist() == [
        2,
        255,
        0,
    ]


def test_labelmes_circles_and_masks_cover_their_areas(tmp_path):
    document = labelme(("ball", "circle", [[8, 10], [8, 16]]), ("patch", "mask", [[20, 5], [23, 8]]))
    document["shapes"][1]["mask"] = base64.b64encode(png_bytes(np.eye(4, dtype=np.uint8))).decode()
    labels = read_labelme(write(tmp_path, {"a.json": document}) / "a.json", ["ball", "patch"])
    assert (labels == 0).sum() == pytest.approx(np.pi * 6.5**2, rel=0.05)
    assert np.argwhere(labels == 1).tolist() == [[5 + n, 20 + n] for n in range(4)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.jpg": PHOTO}, "no photo with labels"),
        ({"a.jpg": PHOTO, "a.png": TRUTH, "classes.csv": "0,sky,1,2,3\n1,road,4,5,6"}, "add headings"),
        ({"a.jpg": PHOTO, "a.png": TRUTH}, "has no classes.json"),
        ({"a.jpg": PHOTO, "a.png": PHOTO, "classes.json": NAMES}, "a.png: is in colour"),
        ({"a.jpg": PHOTO, "a.png": TRUTH * 3, "classes.json": NAMES}, "a.png: holds the number 3"),
        ({"a.jpg": PHOTO, "a.png": PHOTO, "classes.json": {"sky": "#4682b4"}}, "colour #804080"),
        ({"a.jpg": PHOTO, "a.png": TRUTH[:10], "classes.json": NAMES}, "is 30x10, but a.jpg is 30x20"),
        ({"images/a.jpg": PHOTO, "labels/a.jpg": TRUTH, "classes.json": NAMES}, "is a JPEG"),
        ({"a.jpg": PHOTO, "a.png": TRUTH, "a.json": DRAWN}, "two label files"),
        ({"a.jpg": PHOTO, "a.json": {"annotations": []}}, "not LabelMe"),
        ({"a.jpg": PHOTO, "a.json": DRAWN, "classes.json": ["sky", "sea"]}, "label 'Road'"),
        ({"a.jpg": PHOTO, "a.png": TRUTH, "classes.json": {"sky": 0, "road": 0}}, "number of its own"),
    ],
)
def test_a_faulty_folder_is_refused_with_the_file_and_the_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_labelled_photos(write(tmp_path, files)).labels[0]
