"""What `width.py` times: each feature's Python call, and the command that does the same job.

A feature reads its inputs and returns the call, whose result is true if its answer was right. In a command,
`@name` is the path of that input, and outputs go to the current folder, which is scratch.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from width_inputs import COPIES, read_photo, read_table

import apercu
from apercu.io import read_shape, write_shape

FEATURES = {}
TABLE = "--depth @table/depth.png --color @table/color.png --camera @table/camera.json"
PHOTO = "--color @photo/photo.jpg --camera @photo/camera.json --max-instances 1"
FRAMES, PHOTOS, SCANS = "0.3, 3 Mpx", "1.2, 12 Mpx", "0.1, 1 M points"
CATALOGUES, CASTINGS = "30, 300 classes", "30, 300 k triangles"


@dataclass(frozen=True)
class Feature:
    sizes: str  # of the small input and the large one; empty if there is only one
    command: str | None = None
    prepare: Callable | None = None


def feature(name, sizes, command=None):
    def listed(prepare):
        FEATURES[name] = Feature(sizes, command, prepare)

    return listed


def lever_on_table(files):
    return apercu.load(files["lever.apercu"]), read_table(files["table"])


def all_levers(files):
    locator, frame = lever_on_table(files)
    return frame, locator.locate(frame)


@feature("learn pose, mesh", CASTINGS, "learn pose @casting.ply --units m -o out.apercu")
def _(files):
    mesh = apercu.read_mesh(files["casting.ply"], "m")
    return lambda: apercu.Locator.learn({"casting": mesh})


@feature("learn pose, scan", "50, 500 k points", "learn pose @casting-scan.ply --units m -o out.apercu")
def _(files):
    points = apercu.read_cloud(files["casting-scan.ply"], "m").points
    return lambda: apercu.Locator.learn({"casting": points})


def learning_from(folder):
    from apercu.io.bop import read_bop

    dataset = read_bop(folder)
    models = {name: model.mesh for name, model in dataset.models.items()}
    examples = [apercu.Example(view.frame(), view.poses) for view in dataset.views("train")]
    return lambda: apercu.Locator.learn(models, examples=examples)


@feature("learn pose, examples", "2, 20 frames", "learn pose @tables -o out.apercu")
def _(files):
    return learning_from(files["tables"])


@feature(
    "learn pose, wire frame", "8, 80 windows", "learn pose @front.ply --units m --inputs photo -o out.apercu"
)
def _(files):
    mesh = apercu.read_mesh(files["front.ply"], "m")
    return lambda: apercu.Locator.learn({"front": mesh}, inputs=["photo"])


@feature("learn pose, photos", "1, 10 photos", "learn pose @front-photos -o out.apercu")
def _(files):
    return learning_from(files["front-photos"])


@feature("locate, depth", FRAMES, f"locate @lever.apercu {TABLE}")
def _(files):
    locator, frame = lever_on_table(files)
    return lambda: len(locator.locate(frame)) == COPIES


@feature("locate, copies", "2, 20 copies", f"locate @lever.apercu {TABLE.replace('@', '@crowded-')}")
def _(files):
    locator, frame = apercu.load(files["lever.apercu"]), read_table(files["crowded-table"])
    return lambda: len(locator.locate(frame)) == COPIES * files.scale


@feature("locate, cloud", "0.3, 3 M points", "locate @lever.apercu --cloud @table.ply --units m")
def _(files):
    locator, points = apercu.load(files["lever.apercu"]), apercu.read_cloud(files["table.ply"], "m").points
    return lambda: len(locator.locate(apercu.Frame(points=points))) == COPIES


@feature("locate, absent", CASTINGS, f"locate @casting.apercu {TABLE.replace('@', '@small-')}")
def _(files):
    locator, frame = apercu.load(files["casting.apercu"]), read_table(files["small-table"])
    return lambda: not locator.locate(frame)


@feature("locate, photo by lines", PHOTOS, f"locate @front-lines.apercu {PHOTO}")
def _(files):
    locator, frame = apercu.load(files["front-lines.apercu"]), read_photo(files["photo"])
    return lambda: locator.locate(frame, max_instances=1)


@feature("locate, photo by look", PHOTOS, f"locate @front-look.apercu {PHOTO}")
def _(files):
    locator, frame = apercu.load(files["front-look.apercu"]), read_photo(files["photo"])
    return lambda: locator.locate(frame, max_instances=1)


@feature("refine", FRAMES, f"locate @lever.apercu {TABLE} --guess @table/guess.txt")
def _(files):
    (locator, frame), guess = lever_on_table(files), np.loadtxt(files["table"] / "guess.txt")
    return lambda: locator.refine(frame, "lever", guess)


@feature("track", FRAMES, f"locate @lever.apercu {TABLE} --previous @previous.json --max-instances {COPIES}")
def _(files):
    locator, frame = lever_on_table(files)
    previous = locator.locate(frame)
    return lambda: len(locator.locate(frame, previous=previous, max_instances=COPIES)) == COPIES


@feature("deviation", FRAMES, f"locate @lever.apercu {TABLE} --deviation out.png")
def _(files):
    frame, findings = all_levers(files)
    return lambda: apercu.draw_deviation(frame, [replace(found) for found in findings]).any()


@feature("overlay", FRAMES, f"locate @lever.apercu {TABLE} --overlay out.png")
def _(files):
    frame, findings = all_levers(files)
    return lambda: apercu.draw_overlay(frame, findings).any()


@feature("evaluate poses", "4, 40 frames", "evaluate @lever.apercu @tables --split test --results out.csv")
def _(files):
    locator, folder = apercu.load(files["lever.apercu"]), files["tables"]
    return lambda: apercu.evaluate(locator, folder, split="test").scores()["add"] > 0.9


FEATURES["explain a search"] = Feature(FRAMES, f"explain @lever.apercu {TABLE}")
FEATURES["report on a locator"] = Feature("4, 40 frames", "explain @lever.apercu --data @tables -o out.html")


@feature("load a locator", CASTINGS, "explain @casting.apercu")
def _(files):
    return lambda: apercu.load(files["casting.apercu"])


@feature("save a locator", CASTINGS)
def _(files):
    locator = apercu.load(files["casting.apercu"])
    return lambda: locator.save("out.apercu") is None


FEATURES["annotate, to the first page"] = Feature(
    PHOTOS,
    "annotate @small-front.ply @photo/photo.jpg --camera @photo/camera.json --units m -o out --no-browser",
)


@feature("learn shapes", "6, 60 examples", "learn shapes @shapes -o out.apercu")
def _(files):
    paths = sorted(files["shapes"].glob("*/*.ply"))
    shapes, classes = [read_shape(path) for path in paths], [path.parent.name for path in paths]
    return lambda: apercu.ShapeClassifier().fit(shapes, classes).held_out_accuracy_ > 0.8


@feature("add a class", CATALOGUES, "learn shapes @new-class --add-to @catalogue.apercu -o out.apercu")
def _(files):
    classifier, (path,) = apercu.load(files["catalogue.apercu"]), files["new-class"].glob("*/*.ply")
    return lambda: classifier.partial_fit([path], ["new"]).predict([path])[0] == "new"


@feature("add a class, proportional", CATALOGUES)
def _(files):
    classifier, (path,) = apercu.load(files["catalogue.apercu"]), files["new-class"].glob("*/*.ply")
    classifier.set_params(learner="proportional")
    return lambda: classifier.partial_fit([path], ["new"]).predict([path])[0] == "new"


@feature("predict", CATALOGUES)
def _(files):
    classifier, shape = apercu.load(files["catalogue.apercu"]), read_shape(files["member.ply"])
    return lambda: classifier.predict([shape])[0] == "class 3"


@feature("predict from cylinders", CATALOGUES)
def _(files):
    classifier, cylinders = apercu.load(files["catalogue.apercu"]), apercu.describe(files["member.ply"])
    return lambda: classifier.predict_proba([cylinders]).any()


@feature("classify, classes", CATALOGUES, "classify @catalogue.apercu @member.ply")
def _(files):
    classifier, shape = apercu.load(files["catalogue.apercu"]), read_shape(files["member.ply"])
    return lambda: classifier.analyze(shape).label == "class 3"


@feature("classify, points", SCANS, "classify @vehicles.apercu @tank.ply -o out.ply --parts out.parts")
def _(files):
    classifier, shape = apercu.load(files["vehicles.apercu"]), read_shape(files["tank.ply"])
    return lambda: classifier.analyze(shape).label == "tank"


@feature("classify, files", "2, 20 files", "classify @vehicles.apercu @tanks")
def _(files):
    classifier, paths = apercu.load(files["vehicles.apercu"]), sorted(files["tanks"].iterdir())
    return lambda: {classifier.analyze(path).label for path in paths} == {"tank"}


FEATURES["report on a shape"] = Feature(SCANS, "classify @vehicles.apercu @tank.ply --view out.html")


@feature("describe, cloud", SCANS, "describe @tank.ply")
def _(files):
    shape = read_shape(files["tank.ply"])
    return lambda: apercu.describe(shape)


@feature("describe, mesh", CASTINGS, "describe @casting.ply -o out.glb")
def _(files):
    mesh = read_shape(files["casting.ply"])
    return lambda: apercu.describe(replace(mesh))


@feature("load a classifier", CATALOGUES)
def _(files):
    return lambda: apercu.load(files["catalogue.apercu"])


@feature("save a classifier", CATALOGUES)
def _(files):
    classifier = apercu.load(files["catalogue.apercu"])
    return lambda: classifier.save("out.apercu") is None


@feature("learn scenes", "4, 40 photos", "learn scenes @streets -o out.apercu")
def _(files):
    photos = apercu.read_labelled_photos(files["streets"])
    return lambda: apercu.Interpreter.learn(photos.images, photos.labels, photos.classes)


@feature("interpret a photo", PHOTOS, "interpret @streets.apercu @street.jpg --labels out.png")
def _(files):
    interpreter, image = apercu.load(files["streets.apercu"]), apercu.read_color(files["street.jpg"])
    return lambda: interpreter.interpret(image).find("house")


FEATURES["report on a photo"] = Feature(PHOTOS, "explain @streets.apercu --color @street.jpg -o out.html")


@feature("evaluate scenes", "4, 40 photos", "evaluate @streets.apercu @streets")
def _(files):
    interpreter, photos = apercu.load(files["streets.apercu"]), apercu.read_labelled_photos(files["streets"])
    return lambda: interpreter.evaluate(photos.images, photos.labels).mean_iou > 0.6


@feature("save and load an interpreter", "", "explain @streets.apercu")
def _(files):
    interpreter = apercu.load(files["streets.apercu"])
    return lambda: interpreter.save("out.apercu") or apercu.load("out.apercu")


@feature("tabletop, pixels", FRAMES, f"interpret @lever.apercu @vehicles.apercu {TABLE}")
def _(files):
    (locator, frame), classifier = lever_on_table(files), apercu.load(files["vehicles.apercu"])
    return lambda: len(apercu.Tabletop(locator, classifier).interpret(frame).find("lever")) == COPIES


@feature("tabletop, things", "3, 30 things", f"interpret @vehicles.apercu {TABLE.replace('@', '@crowded-')}")
def _(files):
    classifier, frame = apercu.load(files["vehicles.apercu"]), read_table(files["crowded-table"])
    return lambda: apercu.Tabletop(None, classifier).interpret(frame).find("object")


@feature("own sources, learn and find", "60, 600 cases")
def _(files):
    @apercu.generator("spike", general=True)
    def highest(context):
        return {"at": np.argsort(-context.signal)[:3]}

    @apercu.verifier("spike")
    def height(context, rows):
        return context.signal[rows["at"]]

    def case(seed):
        signal, present = np.random.default_rng(seed).normal(size=500), seed % 4 > 0
        signal[seed % 500] += 12 * present
        context = apercu.Context(signal=signal)
        return apercu.Case(str(seed), context, lambda rows: (rows["at"] == seed % 500) & present, present)

    cases = range(60 * files.scale)
    return lambda: apercu.Recognizer.learn("spike", [highest, height], map(case, cases)).find(case(1).context)


@feature("read a frame", FRAMES, "info @table/depth.png")
def _(files):
    return lambda: read_table(files["table"])


@feature("frame with a lens", FRAMES)
def _(files):
    frame = read_table(files["table"])
    camera = replace(frame.camera, distortion=(0.1, -0.05, 0.001, 0.001, 0))
    return lambda: apercu.Frame(camera=camera, depth=frame.depth, color=frame.color)


@feature("frame with a colour camera", FRAMES)
def _(files):
    frame, color_from_depth = read_table(files["table"]), np.eye(4)
    color_from_depth[0, 3] = 0.015
    second = {"color": frame.color, "color_camera": frame.camera, "color_from_depth": color_from_depth}
    return lambda: apercu.Frame(camera=frame.camera, depth=frame.depth, **second)


for name in (
    "mesh_binary.ply",
    "mesh_text.ply",
    "mesh.obj",
    "mesh.stl",
    "mesh.glb",
    "cloud.pcd",
    "cloud.xyz",
):
    sizes = "0.1, 1 M triangles" if name.startswith("mesh") else "0.2, 2 M points"

    @feature(f"read {name}", sizes, f"info @formats/{name}")
    def _(files, name=name):
        return lambda: read_shape(files["formats"] / name)


@feature("write a mesh", CASTINGS)
def _(files):
    mesh = read_shape(files["casting.ply"])
    return lambda: write_shape("out.ply", mesh) is None


FEATURES["info on a BOP folder"] = Feature("6, 60 frames", "info @tables")
FEATURES["info on a saved file"] = Feature(CATALOGUES, "info @catalogue.apercu")
FEATURES["help"] = Feature("", "--help")
for job in ("pose", "shapes", "scenes"):
    FEATURES[f"demo {job}"] = Feature("", f"demo {job}")
