"""Learn a part from its mesh alone, then find it in a depth frame."""

import numpy as np

import apercu
from apercu.geometry.solids import bracket
from apercu.io import write_png
from apercu.workflows.demo_scene import workbench

part = bracket()  # yours: apercu.read_mesh("part.stl", units="mm")
locator = apercu.Locator.learn({"bracket": part})
print(locator.strategy("bracket").validation)

frame, planted = workbench(part)  # yours: apercu.read_frame(depth=..., camera=..., depth_scale=0.001)
findings = locator.locate(frame)
for found in findings:
    error = np.linalg.norm(planted[:, :3, 3] - found.position, axis=1).min()
    print(found, f"is {1000 * error:.2f} mm from where it was planted")

write_png("found.png", apercu.draw_overlay(frame, findings))
