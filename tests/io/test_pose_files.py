import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from apercu import InputError
from apercu.geometry.poses import pose_from, quaternion_xyzw, random_rotation, rotation_about
from apercu.io.pose_files import read_pose

POSE = pose_from(rotation_about((1, 2, 3), 1), (0.1, -2e-5, 3))


def rows(separator):
    return "\r\n\r\n".join(separator.join(map(str, row)) for row in POSE.tolist())


@pytest.mark.parametrize(
    "text",
    [
        rows(" "),
        "\ufeffPose of camera 2\n" + rows(", ") + " # in metres",
        rows(";").replace(".", ","),
        str(POSE),
        json.dumps(POSE.ravel().tolist(), indent=1),
        json.dumps({"world_from_camera": POSE.tolist()}),
    ],
)
def test_a_pose_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "pose.txt").write_bytes(text.encode())
    assert np.allclose(read_pose(tmp_path / "pose.txt"), POSE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (str(POSE.T), "rigid"),
        (str(POSE[:3]), "12 numbers"),
        ("[]", "0 answers"),
        ("1 0 0 NA", "line 1 has 'NA'"),
    ],
)
def test_what_is_not_one_pose_is_refused(tmp_path, text, cause):
    (tmp_path / "pose.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_pose(tmp_path / "pose.txt")


def test_quaternions_are_scipys(rng):
    for rotation in [
        np.eye(3),
        rotation_about((0, 1, 1), np.pi - 1e-7),
        *(random_rotation(rng) for _ in range(20)),
    ]:
        expected = Rotation.from_matrix(rotation).as_quat(canonical=True)
        assert np.allclose(quaternion_xyzw(pose_from(rotation, 0)), expected)
