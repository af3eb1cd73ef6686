"""Learn schemas from a few labelled pictures, then find the houses in a new one, with their parts."""

import apercu
from apercu.io import write_png
from apercu.report.scene_view import hypothesis_lines, overlay
from apercu.workflows.demo_scenes import CLASSES, painted_streets

images, labels = painted_streets(7, width=320)  # yours: apercu.read_labelled_photos("folder")
interpreter = apercu.Interpreter.learn(images[:6], labels[:6], CLASSES)
print(f"mean IoU on a new picture: {interpreter.evaluate(images[6:], labels[6:]).mean_iou:.2f}")

scene = interpreter.interpret(images[6])
for house in scene.find("house"):
    print(f"house at {house.box}, {house.belief}:", [scene.hypotheses[part].name for part in house.parts])
for door in scene.find("door")[:1]:
    print(*hypothesis_lines(scene, door.id), sep="\n")

write_png("street.png", overlay(images[6], scene))
