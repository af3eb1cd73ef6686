"""Learn three classes from two examples each, then classify a scan that has lost a wing."""

import numpy as np

import apercu

rng = np.random.default_rng(0)
classes = ["plane", "plane", "tank", "tank", "building", "building"]
examples = [apercu.generate_compound(kind, rng) for kind in classes]  # or files, meshes or (n, 3) points
classifier = apercu.ShapeClassifier().fit(examples, classes)

plane = apercu.generate_compound("plane", rng)
broken = apercu.Compound(part for part in plane if part.name != "left-main-wing")
points = broken.mesh().sample(3000, rng)[0].points

analysis = classifier.analyze(points)
print(f"{analysis.label}, with probability {analysis.confidence:.2f}")
print("parts:", sorted(set(analysis.point_parts)))
for part in analysis.missing:
    print(f"missing: {part.name}, {part.cylinder.length:.1f} m long, with probability {part.probability:.2f}")
print("completed:", analysis.completed())
