"""Find a house front in a photo, from its wire frame alone."""

import cv2
import numpy as np

import apercu
from apercu.geometry.poses import moved, pose_from, rotation_about

# A wall, a door and five windows, as (x, z, width, height) in metres. Or apercu.read_mesh("house.obj", "mm").
boxes = [(0, 0, 12, 7), (5.3, 0.2, 1.4, 2.4), (1.2, 1, 2.2, 1.5), (8.4, 1, 1.6, 1.5)]
boxes += [(x, 4.2, 1.2, 1.7) for x in (1.5, 4.9, 9)]
corners = np.array([[(x, 0, z), (x + w, 0, z), (x + w, 0, z + h), (x, 0, z + h)] for x, z, w, h in boxes])
edges = [(4 * box + side, 4 * box + (side + 1) % 4) for box in range(len(boxes)) for side in range(4)]
house = apercu.Mesh(corners.reshape(-1, 3), faces=np.array([(0, 1, 2), (0, 2, 3)]), edges=np.array(edges))

# A drawing stands in for a photo. Or apercu.read_frame(color="photo.jpg"), which reads EXIF for the camera.
camera = apercu.Camera(fx=800, fy=800, cx=399.5, cy=299.5, width=800, height=600)
truth = pose_from(rotation_about((1, 0, 0), 1.45) @ rotation_about((0, 0, 1), 0.5), (-5, 3, 15))
photo = np.full((600, 800, 3), 230, np.uint8)
for number, box in enumerate(camera.project(moved(truth, corners))):
    cv2.fillPoly(photo, [np.rint(box * 16).astype(np.int32)], (50,) * 3 if number else (160,) * 3, shift=4)

locator = apercu.Locator.learn({"house": house}, inputs=["photo"])
for found in locator.locate(apercu.Frame(camera=camera, color=photo), max_instances=1):
    print(found)
    print(f"off by {np.linalg.norm(found.position - truth[:3, 3]):.3f} m, by way of:", found.evidence.route)
