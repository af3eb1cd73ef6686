import struct
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh

from apercu import Cloud, InputError, Mesh, read_cloud, read_mesh
from apercu.errors import MissingExtraError
from apercu.io import as_shape, read_shape, write_png, write_shape
from apercu.io.shapes import FORMATS

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
RED, BLUE = (255, 0, 0), (0, 0, 255)


def area(mesh):
    return np.linalg.norm(mesh.area_vectors, axis=1).sum()


def test_every_format_gives_the_same_shape_in_the_files_order(pyramid, saved):
    vertices, triangles, files = pyramid
    for name, content in files.items():
        shape = read_shape(saved(name.upper(), content))
        if isinstance(shape, Cloud):
            assert np.array_equal(shape.points, vertices), name
        else:
            assert np.array_equal(shape.vertices[shape.faces], vertices[triangles]), name
            assert len(shape.vertices) == 5
            assert name.endswith(".stl") or np.array_equal(shape.faces, triangles)


@pytest.mark.parametrize(
    "resaved",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.replace(b"\n", b"  \n\n "),
        lambda text: text.replace(b" ", b"\t").rstrip(),
        bytes.upper,
    ],
)
def test_text_saved_another_way_reads_the_same(pyramid, saved, resaved):
    for name, content in pyramid[2].items():
        if name.startswith(("text", "a.")):
            clean, other = read_shape(saved(name, content)), read_shape(saved(name, resaved(content)))
            np.testing.assert_equal(vars(other), vars(clean), name)


def test_a_unit_is_never_guessed(pyramid, saved):
    path = saved("a.obj", pyramid[2]["a.obj"])
    with pytest.raises(InputError, match=r"a\.obj.*--units.*mm: 3\.25 mm.*m: 3\.25 m"):
        read_mesh(path)
    with pytest.raises(InputError, match="furlong"):
        read_mesh(path, "furlong")
    assert np.allclose(read_mesh(path, "Inches").vertices, pyramid[0] * 0.0254)
    assert np.allclose(read_cloud(path, "mm").points, pyramid[0] / 1000)


@pytest.mark.parametrize("suffix", FORMATS)
def test_missing_empty_and_foreign_files_get_one_line_that_names_them(suffix, saved, tmp_path):
    write_png(tmp_path / "picture", np.zeros((9, 9), np.uint8))
    (tmp_path / f"folder{suffix}").mkdir()
    contents = (b"", b"Dear reader,\nthis is a letter.\n" * 9, (tmp_path / "picture").read_bytes() * 3)
    files = [saved(f"{number}{suffix}", content) for number, content in enumerate(contents)]
    for path in [*files, tmp_path / f"absent{suffix}", tmp_path / f"folder{suffix}"]:
        with pytest.raises(InputError) as caught:
            read_shape(path)
        assert str(caught.value).startswith(f"{path}: ") and "\n" not in str(caught.value)


def test_a_file_that_states_its_length_is_refused_wherever_it_is_cut(pyramid, saved):
    for name, content in pyramid[2].items():
        if name not in ("a.obj", "a.csv"):
            for length in range(len(content) - 4):
                with pytest.raises(InputError):
                    read_shape(saved(name, content[:length]))


def test_a_count_past_the_limit_is_refused_before_any_memory_is_taken(pyramid, saved):
    for name, count in (("even.ply", b"vertex 5"), ("packed.pcd", b"POINTS 5")):
        with pytest.raises(InputError, match="past the limit"):
            read_shape(saved(name, pyramid[2][name].replace(count, count + b"000000000")))


def test_obj_lines_are_edges_and_indices_may_count_backwards(saved):
    mesh = read_shape(saved("a.obj", TRIANGLE + "f -3// -2// \\\n-1//\nv 5 5 5 # far\nl 1 2 -1\nl 3/1 1/2\n"))
    assert mesh.faces.tolist() == [[0, 1, 2]]
    assert mesh.edges.tolist() == [[0, 1], [1, 3], [2, 0]]


@pytest.mark.parametrize(
    ("outline", "expected"),
    [
        ([(x, x % 2) for x in range(40)] + [(x, x % 2 + 0.5) for x in range(39, -1, -1)], 19.5),
        ([(0, 0), (2, 1), (4, 0), (2, 3)], 4),
        ([(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)], 7),
        ([(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)], 8),
    ],
)
def test_a_concave_face_covers_only_itself(saved, outline, expected):
    vertices = "".join(f"v {x} 7 {y}\n" for x, y in outline)
    for first in range(len(outline)):
        corners = " ".join(map(str, np.roll(np.arange(len(outline)), first) + 1))
        mesh = read_shape(saved("a.obj", f"{vertices}f {corners}\n"))
        assert len(mesh.faces) == len(outline) - 2 and area(mesh) == pytest.approx(expected)


def test_a_texture_seam_keeps_each_faces_colour_and_the_files_vertices(saved, tmp_path):
    write_png(tmp_path / "my skin.png", np.array([[RED, BLUE]], np.uint8))
    saved("a.mtl", "newmtl skin\nmap_Kd -s 1 1 1 C:\\Users\\me\\my skin.png\n")
    faces = "vt 0.1 0.5\nvt 0.9 0.5\nusemtl skin\nf 1/1 2/1 3/1\nf 2/2/1 4/2/1 3/-1/1\n"
    mesh = read_shape(saved("a.obj", f"mtllib a.mtl\n{TRIANGLE}v 1 1 0\n{faces}"))
    assert mesh.vertices[:4].tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]
    assert np.array_equal(mesh.colors_at(np.arange(2), np.full((2, 3), 1 / 3)), [RED, BLUE])


def test_several_textures_become_vertex_colours(saved, tmp_path):
    for name, color in (("red", RED), ("blue", BLUE)):
        write_png(tmp_path / f"{name}.png", np.array([[color]], np.uint8))
    saved("a.mtl", "newmtl r\nmap_Kd red.png\nnewmtl b\nmap_Kd blue.png\n")
    faces = "vt 0 0\nusemtl b\nf 1/1 2/1 3/1\nusemtl r\nf 4/1 5/1 6/1\n"
    mesh = read_shape(saved("a.obj", f"mtllib a.mtl\n{TRIANGLE * 2}{faces}"))
    assert np.array_equal(mesh.colors, [BLUE] * 3 + [RED] * 3)


def test_a_texture_is_read_only_from_the_meshs_own_folder(saved, tmp_path):
    write_png(tmp_path / "skin.png", np.array([[RED]], np.uint8))
    model = saved("inner/a.obj", f"mtllib a.mtl\n{TRIANGLE}vt 0 0\nusemtl m\nf 1/1 2/1 3/1\n")
    for name in ("../skin.png", tmp_path / "skin.png"):
        saved("inner/a.mtl", f"newmtl m\nmap_Kd {name}\n")
        assert read_shape(model).texture is None


def test_ply_strips_and_face_textures(saved, tmp_path):
    write_png(tmp_path / "t.png", np.array([[RED, BLUE]], np.uint8))
    head = "ply\nformat ascii 1.0\ncomment TextureFile t.png\nelement vertex 4\n"
    head += "property float x\nproperty float y\nproperty float z\nelement {}\nend_header\n"
    head += "0 0 0\n1 0 0\n0 1 0\n1 1 0\n"
    indices = "property list int int vertex_indices"
    strip = read_shape(saved("a.ply", head.format(f"tristrips 1\n{indices}") + "5 0 1 2 3 -1\n"))
    assert strip.area_vectors.tolist() == [[0, 0, 0.5]] * 2
    head = head.format(f"face 1\n{indices}\nproperty list uchar float texcoord")
    mesh = read_shape(saved("a.ply", head + "3 0 1 2 6 .9 0 .9 0 .9 0\n"))
    assert np.array_equal(mesh.colors_at(np.array([0]), np.eye(3)[:1]), [BLUE])


@pytest.mark.parametrize("printed", ["4294934528", "16744448", "2.3463969e-38"])
def test_pcd_colours_are_unpacked_however_they_are_printed(saved, printed):
    header = "FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nPOINTS 2\nVIEWPOINT 1 2 3 1 0 0 0\nDATA ascii\n"
    cloud = read_cloud(saved("a.pcd", f"{header}1 2 3 {printed}\n1.#QNAN nan -nan {printed}\n"), "cm")
    assert cloud.colors.tolist() == [[255, 128, 0]] * 2
    assert np.isnan(cloud.points[1]).all() and np.allclose(cloud.viewpoint, [0.01, 0.02, 0.03])


@pytest.mark.parametrize(
    "text",
    [
        "Scan of 3 May 2021\n\nX;Y;Z\n1,5;2;3\n;;\n4;5;6,25\n",
        "1,5 2 3\n4 5 6,25\n",
        "1,5\t2\t3\n4\t5\t6,25\n",
        "1.5, 2, 3,\n4, 5, 6.25,\n",
        '"name","z","y","x"\n"a, b","3","2","1.5"\n"c","6.25","5","4"\n',
        '"X","Y","Z"\n1.5 2 3\n4 5 6.25\n',
        "//X Y Z Scalar\n1.5 2 3 9\n4 5 6.25 9\n",
        "x,y,z,note\n1.5,2,3,\nx,y,z,note\n4,5,6.25,fine\n",
        "x,y,z,note\n1.5,2,3,a &amp; b\n4,5,6.25,c\n",
        ",0,1,2\n0,1.5,2,3\n1,4,5,6.25\n",
        "1\n1.5 2 3\n1\n4 5 6.25\n",
        "# 1 2 3\n1.5 2 3 # first\n4 5 6.25",
    ],
)
def test_tables_as_people_save_them(saved, text):
    assert read_shape(saved("a.csv", text)).points.tolist() == [[1.5, 2, 3], [4, 5, 6.25]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,234\t2,345\t3,456\n", "thousands"),
        ("1 5.5 6.5 7.5\n2 5.1 6.1 7.1\n3 5.2 6.2 7.2\n", "point's number"),
        ("time,lat,lon,alt\n1,2,3,4\n", "no x, y and z"),
        ("1 2 3\n4 five 6\n", "'five'"),
        ("x,y,z\nabout 1,2,3\n4,5,6\n", "'about 1'"),
        ("one 2 3\n4 5 6\n", "'one 2 3'"),
        ("1 2 3 4 5 6\n1 2 3 4", "cut off"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_shape(saved("a.csv", text))


def test_table_columns_give_units_colours_normals_and_gaps(saved):
    cloud = read_cloud(
        saved("a.csv", "X (mm),Y (mm),Z (mm),R,G,B\n,,,9,9,9\n1,2,3,255,0,0\n#N/A,2,3,0,0,9\n")
    )
    assert np.allclose(cloud.points[1], [0.001, 0.002, 0.003]) and np.isnan(cloud.points[::2, 0]).all()
    assert np.array_equal(cloud.colors[1], RED)
    cloud = read_shape(saved("a.xyz", "1 2 3 0 0 255 0.6 0 -0.8\n"))
    assert np.array_equal(cloud.colors, [BLUE]) and cloud.normals.tolist() == [[0.6, 0, -0.8]]


@pytest.mark.parametrize("suffix", [".ply", ".glb"])
def test_what_is_written_at_map_coordinates_reads_back_here_and_in_trimesh(pyramid, tmp_path, rng, suffix):
    vertices, colors = pyramid[0] + [6e5, 5e6, 0.001], rng.integers(0, 256, (5, 3), np.uint8)
    write_shape(path := tmp_path / f"a{suffix}", Mesh(vertices, pyramid[1], colors=colors))
    for mesh in (read_shape(path), as_shape(trimesh.load(path, process=False))):
        assert np.abs(mesh.vertices - vertices).max() < 1e-6
        assert np.array_equal(mesh.faces, pyramid[1]) and np.array_equal(mesh.colors, colors)
    write_shape(path, Cloud(vertices, colors))
    assert np.abs(read_shape(path).points - vertices).max() < 1e-6
    assert np.array_equal(read_shape(path).colors, colors)


def test_a_mirrored_node_of_a_glb_still_faces_outwards(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.creation.box(), transform=np.diag([-2.0, 1, 1, 1]))
    scene.export(tmp_path / "a.glb")
    mesh = read_mesh(tmp_path / "a.glb")
    assert (mesh.vertices[mesh.faces[:, 0]] * mesh.area_vectors).sum() / 3 == pytest.approx(2)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_las_takes_its_unit_from_its_coordinate_system(tmp_path, saved, rng, suffix):
    laspy = pytest.importorskip("laspy")
    scan, points = laspy.create(point_format=2), rng.integers(0, 1000, (300, 3)) / 4
    scan.x, scan.y, scan.z = points.T
    scan.red = np.full(300, 65535)
    scan.write(path := tmp_path / f"a{suffix}")
    with pytest.raises(InputError, match="does not state its unit"):
        read_cloud(path)
    wkt = (
        'COMPD_CS["",PROJCS["",GEOGCS["",UNIT["degree",0.017]],UNIT["foot",0.3048]],VERT_CS["",UNIT["m",1]]]'
    )
    scan.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))
    scan.write(path)
    cloud = read_cloud(path)
    assert np.allclose(cloud.points, points * [0.3048, 0.3048, 1]) and (cloud.colors == RED).all()
    whole = path.read_bytes()
    for damaged in (whole[:-300], whole[:100] + struct.pack("<I", 2**31) + whole[104:]):
        with pytest.raises(InputError):
            read_cloud(saved(path.name, damaged))


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("a.las", "laspy", "las"), ("a.stp", "cascadio", "step")]
)
def test_a_missing_extra_is_named_with_its_command(saved, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match=rf"pip install.*\[{extra}\]"):
        read_shape(saved(name, "anything"))


def test_step_gives_metres_whatever_units_says_and_damage_is_refused_quietly(data, saved, capfd):
    path = data / "formats" / "step_inches.STEP"
    assert np.allclose(np.ptp(read_mesh(path, "mm").vertices, axis=0), [0.127, 0.0635, 0.034925], rtol=0.005)
    whole = path.read_bytes()
    with pytest.raises(InputError):
        read_mesh(saved("a.step", whole[:50_000] + whole[90_000:]))
    assert capfd.readouterr() == ("", "")


def test_what_users_hold_becomes_a_shape(pyramid):
    vertices, faces, _ = pyramid
    legacy_cloud = SimpleNamespace(points=vertices, colors=np.ones((5, 3)), normals=np.empty((0, 3)))
    legacy_mesh = SimpleNamespace(vertices=vertices, triangles=faces, vertex_colors=np.empty((0, 3)))
    for held in (vertices.astype(np.float16), vertices.tolist(), legacy_cloud, trimesh.PointCloud(vertices)):
        assert np.allclose(as_shape(held, units="cm").points, vertices / 100)
    for held in (
        legacy_mesh,
        SimpleNamespace(to_legacy=lambda: legacy_mesh),
        trimesh.Trimesh(vertices, faces),
    ):
        assert np.array_equal(as_shape(held).vertices[as_shape(held).faces], vertices[faces])
    for held in (None, {"a": 1}, np.zeros((4, 2)), [[1, 2, 3], [1]], np.zeros((3, 500))):
        with pytest.raises(InputError):
            as_shape(held)
