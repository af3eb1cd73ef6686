"""Few-shot shape classification beside an FPFH baseline, with an ablation. Prints one JSON line a case.

    OMP_NUM_THREADS=1 python benchmarks/shapes.py [DATA] [--sets psb] [--shots 5] [--no-baseline]

The baseline needs Open3D (`pip install open3d`). Times are CPU milliseconds for one shape.
The ablation uses the first draw.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree
from shape_cases import damaged, drawn, f_score, mean_iou, read_split, sampled, seeded
from sklearn.metrics import adjusted_rand_score

import apercu
from apercu.shape.cascade import leading, quick_cylinders, reweighed
from apercu.shape.counts import Instance
from apercu.shape.network import Evidence
from apercu.shape.observed import Observed


class Fpfh:
    """Open3D's FPFH as words, mean and deviation, with logistic regression. Forests name the parts."""

    KEYS, WORDS = 1024, 64

    def features(self, points):
        import open3d as o3d

        points = (points - points.mean(axis=0)) / np.sqrt(points.var(axis=0).sum())
        cloud, keys = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points)), points[: self.KEYS]
        cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(16))
        normals = np.asarray(cloud.normals)[: len(keys)]
        cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(keys))
        cloud.normals = o3d.utility.Vector3dVector(
            np.where((normals * keys).sum(1, keepdims=True) < 0, -normals, normals)
        )
        fpfh = o3d.pipelines.registration.compute_fpfh_feature(
            cloud, o3d.geometry.KDTreeSearchParamHybrid(0.5, 100)
        )
        return np.sqrt(np.asarray(fpfh.data).T / 200), np.linalg.norm(keys, axis=1)

    def pooled(self, features):
        words = np.bincount(self.vocabulary.predict(features), minlength=self.WORDS)
        return np.r_[np.sqrt(words / words.sum()), features.mean(axis=0), features.std(axis=0)]

    def __init__(self, examples):
        from sklearn.cluster import KMeans
        from sklearn.ensemble import ExtraTreesClassifier
        from sklearn.linear_model import LogisticRegression

        described = [self.features(shape.points) for shape in examples]
        sample = seeded("words").permutation(np.vstack([features for features, _ in described]))[:8000]
        self.vocabulary = KMeans(self.WORDS, n_init=1, max_iter=30, random_state=0).fit(sample)
        self.model = LogisticRegression(C=100, max_iter=500)
        self.model.fit(
            [self.pooled(features) for features, _ in described], [shape.label for shape in examples]
        )
        rows, self.forests = defaultdict(list), {}
        for (features, radii), shape in zip(described, examples, strict=True):
            if shape.parts is not None:
                rows[shape.label].append(np.c_[features, radii, shape.parts[: len(radii)]])
        for label, table in zip(rows, map(np.vstack, rows.values()), strict=True):
            forest = ExtraTreesClassifier(30, min_samples_leaf=3, class_weight="balanced", random_state=0)
            self.forests[label] = forest.fit(table[:, :-1], table[:, -1].astype(int))

    def predict(self, points):
        self.last = self.features(points)
        return self.model.predict([self.pooled(self.last[0])])[0]

    def parts_of_last(self, points, label):
        return self.forests[label].predict(np.column_stack(self.last))[
            cKDTree(points[: self.KEYS]).query(points)[1]
        ]


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), 1000 * (time.process_time() - start)


def ablation(cascade, case):
    """What each source of evidence achieves, and whether the shape would be called unknown."""
    shape = Observed(case.points)
    evidence, (surface, _) = (
        Evidence(cascade.network, Instance(quick_cylinders(shape)[0])),
        cascade.surface_scores(shape),
    )
    rivals, truth = leading(surface), cascade.labels.index(case.label)
    always = (
        reweighed(surface, rivals, cascade.further_evidence(shape, rivals, evidence))
        if len(rivals) > 1
        else surface
    )
    likeness = cascade.signatures.scorer.likeness(shape.encoding.signature[None])[:, 0]
    return {
        "network_alone": evidence.log_odds(cascade.labels).argmax() == truth,
        "surface_alone": surface.argmax() == truth,
        "all_evidence_always": always.argmax() == truth,
        "member_called_unknown": likeness.max() < cascade.calibration.least_likeness,
        "stranger_called_unknown": np.delete(likeness, truth).max() < cascade.calibration.least_likeness,
    }


def scores_of(classifier, baseline, case, condition):
    (chances,), spent = timed(classifier.predict_proba, [case.points])
    scores = {
        "accuracy": classifier.classes_[chances.argmax()] == case.label,
        "confidence": chances.max(),
        "ms": spent,
    }
    if baseline:
        label, scores["fpfh_ms"] = timed(baseline.predict, case.points)
        scores["fpfh_accuracy"] = label == case.label
    if case.parts is not None and condition in ("whole", "cut"):
        analysis, scores["analyze_ms"] = timed(classifier.analyze, case.points, case.label)
        scores |= {
            "part_miou": mean_iou(case.parts, analysis.point_parts),
            "said_missing": bool(analysis.missing),
        }
        if baseline:
            scores["fpfh_part_miou"] = mean_iou(case.parts, baseline.parts_of_last(case.points, case.label))
        if condition == "cut":
            whole = np.vstack([case.points, case.hidden])
            scores["completion"] = f_score(analysis.completed(), whole, 0.04)
            scores["completion_by_nothing"] = f_score(case.points, whole, 0.04)
    return scores


def description(shape):
    """How well the cylinders fit, and for a mesh how well they repeat on a second sample of it."""

    def owners(cylinders):
        skins = [cylinder.mesh().sample(1000, seeded("skin"))[0].points for cylinder in cylinders]
        return cKDTree(np.vstack(skins)).query(shape.points)[1] // 1000

    cylinders, spent = timed(apercu.describe, shape.points)
    scores = {"cylinders": len(cylinders), "fit": f_score(cylinders.mesh(), shape.points, 0.02), "ms": spent}
    if shape.mesh is not None:
        again = apercu.describe(sampled(shape.mesh, seeded("again", shape.key))[0])
        scores |= {
            "same_count": len(again) == len(cylinders),
            "count_within_one": abs(len(again) - len(cylinders)) < 2,
        }
        scores["rand_index"] = adjusted_rand_score(owners(cylinders), owners(again))
    return scores


def report(head, rows):
    means = {name: round(float(np.mean([row[name] for row in rows if name in row])), 3) for name in rows[0]}
    print(json.dumps(head | means), flush=True)


def classification(name, train, test, arguments):
    for shots in arguments.shots:
        conditions = ["whole", "cut", *["noisy", "one side"] * (test[0].mesh is not None and shots > 1)]
        rows = defaultdict(list)
        for seed in range(arguments.draws):
            examples = drawn(train, shots, seed)
            columns = zip(*((shape.points, shape.label, shape.parts) for shape in examples), strict=True)
            classifier, spent = timed(apercu.ShapeClassifier().fit, *columns)
            baseline = None if arguments.no_baseline else Fpfh(examples)
            classifier.analyze(examples[0].points)  # loads the kernels
            for condition in conditions:
                for shape in (shape for shape in test if shape.label in classifier.classes_):
                    case = damaged(shape, seed, condition)
                    row = scores_of(classifier, baseline, case, condition) | {
                        "fit_ms_an_example": spent / len(examples)
                    }
                    if seed == 0 and condition in ("whole", "cut"):
                        row |= ablation(classifier.cascade_, case)
                    rows[condition].append(row)
        for condition in conditions:
            report({"set": name, "shots": shots, "shapes": condition}, rows[condition])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument(
        "--sets", nargs="+", default=["labeled-psb", "psb", "dales-objects", "workshop-tools"]
    )
    parser.add_argument("--shots", nargs="*", type=int, default=[1, 5])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--no-baseline", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.sets:
        train, test = (read_split(arguments.data / "shapes" / name, split) for split in ("train", "test"))
        if not test:
            parser.error(f"{arguments.data / 'shapes' / name} holds no test/CLASS/NAME.ply")
        apercu.describe(test[0].points)
        if test[0].parts is not None:
            report({"set": name, "job": "describe"}, [description(shape) for shape in test])
        if train:
            classification(name, train, test, arguments)


if __name__ == "__main__":
    main()
