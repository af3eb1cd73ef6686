"""The Interpreter beside its baselines, and its ablations, on labelled photos.

    python benchmarks/scenes.py [DATA] [--sets camvid labelmefacade] [--train-images 10] [--network]

The baseline is SLIC, colour, texture and surround features, and gradient boosting; it needs scikit-image.
With --network it is a linear head on DINOv2-small at 476 px, which needs transformers. Every method
interprets each test photo in turn, on one thread, so their CPU times are taken side by side.
The last line is JSON.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from apercu.io.labelled_photos import read_labelled_photos
from apercu.scene.course import course_of
from apercu.scene.interpreter import Interpreter
from apercu.scene.lessons import learn_classifier
from apercu.scene.scores import Score, tally
from apercu.scene.teaching import Teacher

ABLATIONS = {"every source": {"every_source": True}, "no cooperation": {"cooperation": False}}


def superpixel_features(image):
    from skimage.feature import local_binary_pattern
    from skimage.segmentation import slic

    index = slic(image, n_segments=600, compactness=10, start_label=0)
    flat, count = index.ravel(), index.max() + 1
    area = np.bincount(flat, minlength=count).clip(1)

    def mean(values):
        return np.bincount(flat, values.ravel(), count) / area

    def shares(bins, size, weights=None):
        sums = np.bincount(flat * size + bins.ravel(), weights, count * size).reshape(count, size)
        return sums / (sums.sum(1, keepdims=True) + 1e-6)

    unit = image / np.float32(255)
    lab, filters = cv2.split(cv2.cvtColor(unit, cv2.COLOR_RGB2Lab)), []
    for smooth in (cv2.GaussianBlur(lab[0], (0, 0), sigma) for sigma in (1, 2, 4)):
        filters += [
            abs(cv2.Sobel(smooth, -1, 1, 0)),
            abs(cv2.Sobel(smooth, -1, 0, 1)),
            cv2.Laplacian(smooth, -1),
        ]
    hues = (
        *cv2.split(unit / (unit.sum(2, keepdims=True) + 0.01)),
        cv2.cvtColor(unit, cv2.COLOR_RGB2HSV)[..., 1],
    )
    down, across = np.indices(index.shape)
    features = [area / area.mean(), mean(lab[0]) - lab[0].mean()]
    for values in (*lab, *hues, *filters, down / index.shape[0], across / index.shape[1]):
        features += [middle := mean(values), np.sqrt((mean(values.astype(float) ** 2) - middle**2).clip(0))]
    slopes = cv2.Sobel(lab[0], -1, 0, 1), cv2.Sobel(lab[0], -1, 1, 0)
    features.append(
        shares(np.rint(np.arctan2(*slopes) * 8 / np.pi).astype(int) % 8, 8, np.hypot(*slopes).ravel())
    )
    patterns = local_binary_pattern(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 8, 1, "uniform")
    features.append(shares(patterns.astype(int), 10))
    centres = np.c_[mean(down), mean(across)].astype(int)
    for size in (25, 75):
        boxes = cv2.blur(np.dstack([*lab, *filters[:2]]), (size, size))
        for step in ((0, 0), (-size, 0), (size, 0), (0, -size), (0, size)):
            features.append(boxes[tuple((centres + step).clip(0, np.subtract(index.shape, 1)).T)])
    return index, np.column_stack(features).astype(np.float32)


def balanced(classes):
    weights = np.bincount(classes)[classes] ** -0.5
    return weights / weights.mean()


def boosting(images, labels, classes):
    from sklearn.ensemble import HistGradientBoostingClassifier

    described = list(map(superpixel_features, images))
    counts = np.vstack(
        [tally(i, len(f), truth, classes) for (i, f), truth in zip(described, labels, strict=True)]
    )
    known = counts.sum(1) > np.median(counts.sum(1)[counts.any(1)]) / 4
    features, target = np.vstack([f for _, f in described])[known], counts[known].argmax(1)
    settings = {"max_iter": 150, "l2_regularization": 1.0, "max_features": 0.3, "early_stopping": False}
    trees = HistGradientBoostingClassifier(**settings, random_state=0).fit(features, target, balanced(target))

    def label(image):
        index, features = superpixel_features(image)
        return trees.predict(features)[index]

    return label


def linear_head(images, labels, classes):
    import torch
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from transformers import AutoModel

    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()

    @torch.inference_mode()
    def patches(image):
        rows, columns = (round(side * 34 / max(image.shape)) for side in image.shape[:2])
        pixels = cv2.resize(image, (14 * columns, 14 * rows), interpolation=cv2.INTER_CUBIC) / 255
        pixels = torch.tensor((pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
        return (
            network(pixels.permute(2, 0, 1)[None]).last_hidden_state[0, 1:].reshape(rows, columns, -1).numpy()
        )

    grids = list(map(patches, images))
    under = [
        cv2.resize(y, x.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for x, y in zip(grids, labels, strict=True)
    ]
    features, target = np.vstack([x.reshape(-1, 384) for x in grids]), np.concatenate(under, None)
    drawn = np.random.default_rng(0).permutation(np.flatnonzero(target < classes))[:30_000]
    head = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=200, tol=1e-3))
    head.fit(features[drawn], target[drawn], logisticregression__sample_weight=balanced(target[drawn]))

    def label(image):
        grid = patches(image)
        scores = head.predict_log_proba(grid.reshape(-1, 384)).clip(-30).reshape(*grid.shape[:2], -1)
        return head.classes_[cv2.resize(scores, image.shape[1::-1]).argmax(2)]

    return label


def compare(folder, arguments):
    train, test = (read_labelled_photos(folder, split=split) for split in ("train", "test"))
    count, classes = min(arguments.train_images, len(train.images)), len(train.classes)
    chosen = np.linspace(0, len(train.images) - 1, count).round().astype(int).tolist()
    images, labels = zip(*((train.images[n], train.labels[n]) for n in chosen), strict=True)
    start = time.process_time()
    with course_of(images, labels, train.classes, arguments.network) as course:
        teacher = Teacher(course, learn_classifier(course)[0])
        interpreters = {"apercu": Interpreter.taught(teacher)}
        learning = {"apercu": time.process_time() - start}
        for name, options in () if arguments.network else ABLATIONS.items():
            interpreters[name] = Interpreter.taught(teacher, **options)
    methods = {
        name: lambda image, i=learned: i.interpret(image).labels for name, learned in interpreters.items()
    }
    start, some = time.process_time(), slice(arguments.baseline_photos)
    methods["baseline"] = (linear_head if arguments.network else boosting)(
        images[some], labels[some], classes
    )
    learning["baseline"] = time.process_time() - start

    scores, seconds = dict.fromkeys(methods, Score(np.zeros((classes + 1, classes)))), defaultdict(list)
    for method in methods.values():
        method(images[0])  # compiles
    every = len(test.images) // (arguments.baseline_photos or len(test.images))
    for number, (image, truth) in enumerate(zip(test.images, test.labels, strict=True)):
        for name in (name for name in methods if name != "baseline" or number % every == 0):
            start = time.process_time()
            answer = methods[name](image)
            seconds[name].append(time.process_time() - start)
            scores[name] += Score.of_pixels(answer, truth, classes)
    results = {}
    for name, score in scores.items():
        results[name] = {"cpu_s": round(float(np.mean(seconds[name])), 4)}
        if name != "baseline" or not arguments.baseline_photos:
            results[name] |= {"mean_iou": round(score.mean_iou, 4), "learn_cpu_s": learning.get(name)}
        print(folder.name, name, results[name], flush=True)
    print("  all share:", ", ".join(teacher.classifier.shared))
    for name, expert, iou in zip(
        train.classes, interpreters["apercu"].experts, scores["apercu"].iou, strict=True
    ):
        print(
            f"  {name} {iou:.2f}:",
            "; ".join(", ".join(s.verifiers) or "-" for s in expert.strategies.values()),
        )
    return results


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument(
        "--sets", nargs="+", default=["camvid", "labelmefacade"], help="folders in DATA/scenes"
    )
    parser.add_argument("--train-images", type=int, default=100)
    parser.add_argument("--network", action="store_true")
    parser.add_argument("--baseline-photos", type=int, metavar="N", help="only time the baseline, on so few")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    if arguments.network:
        import torch

        torch.set_num_threads(1)
    with threadpool_limits(1):
        print(
            json.dumps(
                {name: compare(arguments.data / "scenes" / name, arguments) for name in arguments.sets}
            )
        )


if __name__ == "__main__":
    main()
