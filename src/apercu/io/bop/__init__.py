"""Folders in the layout of the BOP benchmark (Hodan et al., 2018). Its millimetres are metres here.

>>> dataset = read_bop("lm")
>>> meshes = {name: model.mesh for name, model in dataset.models.items()}
>>> examples = [(view.frame(), view.poses) for view in dataset.views("train")]
"""

from apercu.io.bop.dataset import Dataset, Model, Scene, View, is_bop, read_bop
from apercu.io.bop.layout import object_id, object_name
from apercu.io.bop.writing import Estimate, add_frame, write_results

__all__ = [
    "Dataset",
    "Estimate",
    "Model",
    "Scene",
    "View",
    "add_frame",
    "is_bop",
    "object_id",
    "object_name",
    "read_bop",
    "write_results",
]
