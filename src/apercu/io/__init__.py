"""Users' files to values and back."""

from apercu.io.cameras import read_camera
from apercu.io.frames import read_frame
from apercu.io.images import read_color, read_depth, read_labels, write_png
from apercu.io.shapes import as_metric_shape, as_shape, read_cloud, read_mesh, read_shape
from apercu.io.writers import write_shape

__all__ = [
    "as_metric_shape",
    "as_shape",
    "read_camera",
    "read_cloud",
    "read_color",
    "read_depth",
    "read_frame",
    "read_labels",
    "read_mesh",
    "read_shape",
    "write_png",
    "write_shape",
]
