import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import apercu
from apercu.archive.document import write_document
from apercu.cli import main
from apercu.cli.notices import compiling_announced
from apercu.cli.symmetry_option import symmetry_of
from apercu.geometry.poses import inverse, moved, pose_from, rotation_about, rotation_angle
from apercu.geometry.solids import box, bracket, circle, cylinder, extrusion
from apercu.geometry.staging import stage_scene
from apercu.io import write_png, write_shape
from apercu.io.bop import add_frame
from apercu.pose.sense import sense_named

DEPTH = "--depth depth.png --camera camera.json --depth-scale 0.0001"
LOCATE = f"locate b.apercu {DEPTH}"


@pytest.fixture(scope="module")
def files(tmp_path_factory, bracket_locator, bench, bench_set):
    folder, (frame, truths) = tmp_path_factory.mktemp("files"), bench
    bracket_locator.save(folder / "b.apercu")
    write_shape(folder / "part.ply", bracket().scaled(1000))
    write_png(folder / "depth.png", np.rint(frame.depth * 1e4).astype(np.uint16))
    write_png(folder / "color.png", frame.color)
    write_png(folder / "mask.png", np.broadcast_to(np.arange(960) < 340, (540, 960)).astype(np.uint8))
    lens = {name: value for name, value in asdict(frame.camera).items() if type(value) in (int, float)}
    (folder / "camera.json").write_text(json.dumps(lens))
    rows, columns = np.nonzero(frame.depth)
    points = frame.camera.lift(columns, rows, frame.depth[rows, columns])
    write_shape(folder / "cloud.ply", apercu.Cloud(1000 * points))
    np.savetxt(folder / "pose.txt", np.eye(4))
    answer = {"name": "bracket", "camera_from_model": truths[0].tolist()}
    (folder / "before.json").write_text(json.dumps([answer]))
    shutil.copytree(bench_set, folder / "set")
    return folder


@pytest.fixture
def run(files, tmp_path, monkeypatch, capsys):
    """Runs a command among copies of those files, and gives its output."""
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        capsys.readouterr()
        outcome, printed = main(shlex.split(command)), capsys.readouterr()
        assert outcome == status, printed.err
        run.err = printed.err
        return json.loads(printed.out) if "--json" in command and not status else printed.out

    return run


def planted(answers, truths, key="camera_from_model"):
    """Which of the truths each answer is."""
    numbers = []
    for pose in (np.array(answer[key]) for answer in answers):
        numbers.append(int(np.linalg.norm(truths[:, :3, 3] - pose[:3, 3], axis=1).argmin()))
        assert np.linalg.norm((truths[numbers[-1]] - pose)[:3, 3]) < 0.001
        assert np.degrees(rotation_angle(truths[numbers[-1]], pose)) < 1
    return numbers


@pytest.mark.parametrize("frame", [DEPTH, f"{DEPTH} --color color.png", "--cloud cloud.ply --units mm"])
def test_locate_finds_the_planted_brackets_and_draws_them(run, bench, frame):
    answers = run(f"locate b.apercu {frame} --json --overlay o.jpg --deviation d.png")
    assert sorted(planted(answers, bench[1])) == [0, 1, 2]
    assert [Image.open(name).format for name in ("o.jpg", "d.png")] == ["JPEG", "PNG"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--roi 620 140 860 420", [2]),
        ("--mask mask.png", [0]),
        ("--box -0.3 -1 0 -0.07 1 1", [0]),
        ("--up 0 -0.68 -0.73", [0, 2]),
        ("--distance 0.1 0.3", []),
    ],
)
def test_masks_and_priors_narrow_the_search(run, bench, options, expected):
    assert sorted(planted(run(f"{LOCATE} {options} --json"), bench[1])) == expected


def test_the_table_gives_the_pose_and_nothing_found_is_an_answer(run, bench):
    heading, row = run(f"{LOCATE} --mask mask.png --max-instances 1").splitlines()
    numbers = np.array(row.split()[3:10], float)

    assert "quaternion x y z w" in heading
    pose = pose_from(Rotation.from_quat(numbers[3:]).as_matrix(), numbers[:3])
    assert planted([{"camera_from_model": pose}], bench[1]) == [0]
    assert run(f"{LOCATE} --distance 0.1 0.3") == "not found\n"


def test_world_poses_come_topmost_first(run, bench):
    world_from_camera = pose_from(rotation_about((0, 1, 0), -np.pi / 2), (1, 2, 3))  # the camera's x is up
    np.savetxt("world.csv", world_from_camera, delimiter=",", header="world_from_camera 2", comments="")
    answers = run(f"{LOCATE} --world-from-camera world.csv --topmost --json")
    assert planted(answers, world_from_camera @ bench[1], "world_from_model") == [2, 1, 0]


def test_a_guess_is_refined(run, bench):
    np.save("guess.npy", bench[1][2] @ pose_from(rotation_about((1, 1, 0), 0.08), (0.003, 0, 0.002)))
    assert planted(run(f"{LOCATE} --guess guess.npy --json"), bench[1]) == [2]
    assert planted(run(f"{LOCATE} --guess before.json --json"), bench[1]) == [0]


def test_earlier_answers_are_tracked_through_a_move_of_the_camera(run, bench):
    earlier_from_now = pose_from(rotation_about((0, 1, 0), 0.7), (0.3, 0, 0))
    gone = bench[1][0] @ pose_from(np.eye(3), (0, 0, 0.2))
    records = [
        {
            "name": "bracket",
            "camera_from_model": (earlier_from_now @ p).tolist(),
            "world_from_model": p.tolist(),
        }
        for p in [*bench[1], gone]
    ]
    Path("before.json").write_text(json.dumps(records))
    answers = run(f"{LOCATE} --previous before.json --world-from-camera pose.txt --json")
    assert sorted(planted(answers, bench[1])) == [0, 1, 2]
    assert {answer["evidence"]["route"][0] for answer in answers} == {sense_named("depth").follower}
    assert run.err.count("lost: bracket") == 1


def test_colour_from_another_camera_is_aligned(run, bench):
    Image.open("color.png").resize((480, 270)).save("small.png")
    small = bench[0].camera.resized(480, 270)
    Path("small.json").write_text(
        json.dumps(dict(zip(("fx", "fy", "cx", "cy"), small.intrinsics, strict=True)))
    )
    run(f"{LOCATE} --color small.png", 2)
    assert "960x540" in run.err and "480x270" in run.err
    answers = run(f"{LOCATE} --color small.png --color-camera small.json --color-from-depth pose.txt --json")
    assert sorted(planted(answers, bench[1])) == [0, 1, 2]


def test_a_second_photo_reaches_the_search_with_its_pose(run, bench, monkeypatch):
    frames, rig = [], pose_from(np.eye(3), (-0.1, 0, 0))
    monkeypatch.setattr(
        apercu.Locator, "locate", lambda _, frame, **__: frames.append(frame) or apercu.Findings()
    )
    write_png("right.png", bench[0].color[::-1])
    np.savetxt("rig.txt", rig)
    second = "--second right.png --second-from-camera rig.txt"
    run(f"locate b.apercu --color color.png --camera camera.json {second}")
    (frame,) = frames
    assert np.array_equal(frame.color, bench[0].color) and np.array_equal(
        frame.second.color, bench[0].color[::-1]
    )
    assert frame.second.camera == frame.camera and np.allclose(frame.second_from_camera, rig)


@pytest.fixture
def folders(run):
    """Two frames, of which only the second shows anything, with the camera's pose in each."""
    for folder in ("depths", "poses", "out"):
        Path(folder).mkdir()
    write_png("depths/shot 9.png", np.full((540, 960), 9000, np.uint16))
    shutil.copy("depth.png", "depths/shot 10.PNG")
    Path("depths/Thumbs.db").write_text("no frame")
    np.savetxt("poses/shot 9.txt", np.eye(4))
    np.save("poses/Shot 10.npy", pose_from(np.eye(3), (1, 2, 3)))
    return "locate b.apercu --depth depths --camera camera.json --depth-scale 0.0001"


def test_the_files_of_folders_are_paired_by_name_and_counted_in_order(run, folders, bench):
    empty, full = run(f"{folders} --world-from-camera poses --overlay out --json")
    assert (Path(empty["file"]).name, empty["found"]) == ("shot 9.png", [])
    truths = pose_from(np.eye(3), (1, 2, 3)) @ bench[1]
    assert sorted(planted(full["found"], truths, "world_from_model")) == [0, 1, 2]
    assert sorted(file.name for file in Path("out").iterdir()) == ["shot 10.png", "shot 9.png"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--color out", "has no file named shot 9"),
        ("--color color.png", "color.png: is one file"),
        ("--overlay depths", "also an input"),
        ("--overlay o.png", "not a folder"),
        ("--previous before.json", "--previous is for one frame"),
    ],
)
def test_folders_that_do_not_match_are_refused(run, folders, options, cause):
    run(f"{folders} {options}", 2)
    assert cause in run.err


def test_what_is_wrong_with_one_frame_of_a_folder_names_it(run, folders):
    write_png("depths/shot 9.png", np.full((540, 960), 9, np.uint16))
    run(folders)
    assert "shot 9.png: see the warning" in run.err and "shot 10.PNG: see" not in run.err
    Path("clouds").mkdir()
    for name, count in (("a", 50), ("b", 60)):
        np.save(f"clouds/{name}.npy", np.random.default_rng(0).random((count, 3)))
    np.save("marks.npy", np.ones(50))
    run("locate b.apercu --cloud clouds --units m --mask marks.npy", 2)
    assert "b.npy: the mask has 50" in run.err


def test_a_unit_mistake_is_one_plain_warning(run):
    assert run("locate b.apercu --depth depth.png --camera camera.json --depth-scale 0.1 --json") == []
    (line,) = [line for line in run.err.splitlines() if "compiling" not in line]
    assert line.startswith("apercu: warning: 'bracket'") and "1000 times" in line


def test_a_timeout_is_reported(run):
    run(f"{LOCATE} --timeout 0")
    assert "time ran out" in run.err


def test_an_ambiguous_answer_is_said_to_be(bracket_locator, bench):
    from apercu.cli.pose_tables import answer_lines
    from apercu.pose.found import Alternative

    found = bracket_locator.locate(bench[0])[0]
    other = Alternative(found.camera_from_model @ np.diag([-1, -1, 1, 1]), 0.4)
    *_, remark = answer_lines([replace(found, confidence=0.55, alternatives=(other,))])
    assert "#1 is ambiguous: a pose turned by 180 degrees has confidence 0.400" in remark


def test_depth_needs_no_heavy_package(run):
    heavy = {
        "cv2",
        "trimesh",
        "sklearn",
        "plotly",
        "rich",
        "scipy.spatial",
        "scipy.ndimage",
        "scipy.optimize",
    }
    words = shlex.split(f"{LOCATE} --color color.png --overlay o.png")
    code = f"import sys, apercu.cli; print(apercu.cli.main({words}), {heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("0 set()\n")


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    import numba

    double = numba.njit(lambda x: 2 * x)
    with compiling_announced():
        double(1), double(1.5)
    assert capsys.readouterr().err.count("compiling") == 1
    with compiling_announced():
        double(2)
    assert not capsys.readouterr().err


def test_the_demo_spares_users_files_and_its_next_command_works(run, bracket_locator, bench, monkeypatch):
    monkeypatch.setattr(apercu.Locator, "learn", lambda *_, **__: bracket_locator)
    monkeypatch.setattr("apercu.workflows.demo_pose.workbench", lambda _: bench)
    Path("apercu-demo").mkdir()
    Path("apercu-demo/camera.json").write_text("mine")
    report = run("demo --json")
    assert [file.read_text() for file in Path("apercu-demo").iterdir()] == ["mine"]
    assert all(Path(file).parent.name == "apercu-demo-2" for file in report["files"].values())
    assert [found["error_m"] < 0.001 and found["error_deg"] < 1 for found in report["found"]] == [True] * 3
    assert sorted(planted(run(report["next"].removeprefix("apercu") + " --json"), bench[1])) == [0, 1, 2]
    assert "Found 3" in run("demo pose --folder other") and Path("other/found.png").exists()


@pytest.fixture
def lessons(monkeypatch, bracket_locator):
    """What `Locator.learn` was given, in place of learning it."""
    given = {}
    monkeypatch.setattr(apercu.Locator, "learn", lambda **all_: given.update(all_) or bracket_locator)
    return given


def test_learn_pose_passes_on_units_names_goal_and_symmetry(run, lessons):
    options = "--units mm --name a=b --symmetry a=b=z:2 --rotation-deg 5 --recall 0.8 --inputs cloud"
    printed = run(f"learn pose part.ply {options} -o new.apercu")
    assert lessons["models"]["a=b"].diameter == pytest.approx(bracket().diameter)
    assert (lessons["goal"], lessons["inputs"]) == (apercu.Goal(rotation_deg=5, recall=0.8), ["cloud"])
    assert str(lessons["symmetries"]["a=b"]) == "2-fold about z"
    assert "Estimates from renders" in printed and apercu.load("new.apercu").models


def test_learn_pose_learns_from_a_bop_folder_with_its_examples_and_symmetries(run, monkeypatch, rng):
    monkeypatch.setattr(sense_named("depth"), "rehearsals", 8)
    can = cylinder(0.03, 0.1)
    for _ in range(2):
        scene = stage_scene([can], rng, occlusion=0)
        add_frame("cans", scene.frame, {"obj_000004": list(scene.poses)}, models={"obj_000004": can})
    info = {"4": {"symmetries_continuous": [{"axis": [0, 0, 1], "offset": [0, 0, 0]}]}}
    Path("cans/models/models_info.json").write_text(json.dumps(info))
    (learned,) = run("learn pose cans --threads 2 -o can.apercu --json")["objects"]
    assert (learned["name"], learned["symmetry"]) == ("obj_000004", "continuous about z")
    assert learned["validation"]["real_cases"] == 2
    assert apercu.load("can.apercu").models["obj_000004"].diameter == pytest.approx(can.diameter, rel=0.01)


def test_an_interrupted_learn_resumes_and_then_tidies_up(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    command = "learn pose part.ply --units mm --threads 1 -o new.apercu"
    monkeypatch.setattr(sense_named("depth"), "rehearsals", 4)
    with monkeypatch.context() as patch:
        patch.setattr("apercu.pose.course.learn_strategy", interrupt)
        run(command, 130)
    assert "new.apercu.unfinished" in run.err and not Path("new.apercu").exists()
    monkeypatch.setattr("apercu.pose.course.visit", lambda *_: pytest.fail("explored again"))
    run(command)
    assert list(apercu.load("new.apercu").models) == ["part"] and not Path("new.apercu.unfinished").exists()


@pytest.mark.parametrize(
    ("text", "shape", "count"),
    [
        ("z:3", extrusion(circle(1, segments=3), 1), 3),
        ("Z:2:x", box((1, 2, 3)), 4),
        ("none", box((1, 1, 1)), 1),
    ],
)
def test_a_declared_symmetry_maps_the_shape_to_itself_wherever_its_origin_is(text, shape, count):
    shape = shape.moved(pose_from(np.eye(3), (7, -5, 3)))
    poses = symmetry_of(text, shape).poses()
    gaps = np.linalg.norm(moved(inverse(poses), shape.vertices)[:, :, None] - shape.vertices, axis=-1)
    assert len(poses) == count and gaps.min(2).max() < 1e-9


def test_evaluate_scores_and_writes_results(run):
    scores = run("evaluate b.apercu set --results r.csv --json")
    assert (scores["instances"], scores["add"], scores["wrong_answers"]) == (3, 1, 0)
    assert len(Path("r.csv").read_text().splitlines()) == 4
    assert run("evaluate b.apercu set --input depth").splitlines()[-1].split()[:3] == ["all", "3", "1.000"]


def test_explain_accounts_for_every_hypothesis(run):
    told = run(f"explain b.apercu {DEPTH} --json")
    (search,) = told["searches"]
    assert sum(fate["reason"] == "the answer" for fate in search["hypotheses"]) == len(told["found"]) == 3
    lines = run(f"explain b.apercu {DEPTH}").splitlines()
    table = lines[next(n for n, line in enumerate(lines) if line.startswith("level")) :]
    column = table[0].index("count")
    assert sum(int(row[column : column + 5]) for row in table[1 : table.index("")]) == len(
        search["hypotheses"]
    )
    assert all(step["generator"] in "\n".join(lines) for step in told["objects"][0]["graph"]["steps"])


def test_explain_says_what_a_classifier_lacks(run):
    write_document("c.apercu", "classifier", {})
    run("explain c.apercu", 2)
    assert "no recognition graph" in run.err and "apercu classify" in run.err


def test_a_name_stays_text_and_the_report_shows_failures(run, bracket_locator, bench):
    name, document = "=1+1 [red]<script>alert(1)</script>", bracket_locator.to_document()
    document["objects"][0]["model"]["name"] = name
    document["objects"][0]["skills"]["depth"]["strategy"]["validation"]["missed"] = ["render 2"]
    write_document("odd.apercu", "locator", document)
    nowhere = bench[1][0] @ pose_from(np.eye(3), (0, 0, 0.1))
    add_frame("odd", bench[0], {name: [nowhere]}, models={name: bracket()}, split="test")
    assert name in run(f"locate odd.apercu {DEPTH} --overlay o.png")
    assert name in run("evaluate odd.apercu odd")
    assert name in run(f"explain odd.apercu {DEPTH} --data odd -o r.html")
    page = Path("r.html").read_text(encoding="utf-8").partition("<body>")[2]
    assert "<script>alert" not in page and "&lt;script&gt;alert" in page
    for part in (
        "<svg",
        "Cost against recall",
        "Learning curve",
        "<figcaption>render 2",
        "0 of 1 found, 1 wrong",
    ):
        assert part in page


# Each command, and the files in it that are spoiled in turn.
COMMANDS = {
    f"{LOCATE} --color color.png --mask mask.png --previous before.json --world-from-camera pose.txt": (
        "b.apercu depth.png camera.json color.png mask.png before.json pose.txt"
    ),
    "locate b.apercu --cloud cloud.ply --units mm --guess pose.txt": "cloud.ply pose.txt",
    "learn pose part.ply --units mm -o new.apercu": "part.ply",
    "learn pose set --split test -o n.apercu": "set/models/obj_000001.ply set/test/000001/scene_camera.json",
    "evaluate b.apercu set": "b.apercu set/test/000001/scene_camera.json set/models/obj_000001.ply",
    f"explain b.apercu {DEPTH}": "b.apercu depth.png",
}


@pytest.mark.parametrize(
    ("command", "file"), [(c, f) for c, files in COMMANDS.items() for f in files.split()]
)
@pytest.mark.parametrize("fault", ["missing", "empty", "cut off", "of another kind"])
def test_a_bad_file_gets_one_line_that_names_it(run, command, file, fault):
    whole, other = (
        Path(file).read_bytes(),
        Path("part.ply" if "ply" not in file else "color.png").read_bytes(),
    )
    Path(file).unlink()
    if fault != "missing":
        Path(file).write_bytes({"empty": b"", "cut off": whole[: len(whole) // 2]}.get(fault, other))
    assert run(command, 2) == ""
    (line,) = [line for line in run.err.splitlines() if "compiling" not in line]
    assert line.startswith(f"apercu: {file.partition('/')[0]}")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("locate b.apercu", "nothing to look at"),
        ("locate b.apercu --depth depth.png --camera camera.json", "depth-scale"),
        ("locate b.apercu --cloud cloud.ply", "--units"),
        ("locate b.apercu --color color.png --camera camera.json", "photo"),
        (f"{LOCATE} --objects mug", "unknown object 'mug'"),
        (f"{LOCATE} --color color.png --overlay color.png", "also an input"),
        (f"{LOCATE} --overlay o.gif", ".png"),
        (f"{LOCATE} --overlay o.png --deviation ./o.png", "both"),
        (f"{LOCATE} --guess pose.txt --roi 0 0 9 9", "--roi"),
        (f"{LOCATE} --tilt-deg 5", "--up"),
        (f"{LOCATE} --second color.png", "--second-from-camera"),
        (f"{LOCATE} --processes 2", "folder of frames"),
        ("explain b.apercu --toml", "for an interpreter"),
        (f"{LOCATE} --timeout nan", "timeout"),
        (f"{LOCATE} --previous camera.json", "camera.json"),
        (f"{LOCATE} --world-from-camera camera.json", "not a pose"),
        ("learn pose part.ply -o new.apercu", "--units"),
        ("learn pose part.ply --units mm -o cloud.ply", "cloud.ply: exists"),
        ("learn pose part.ply part.ply --units mm -o new.apercu", "--name"),
        ("learn pose part.ply --units mm --symmetry w:3 -o new.apercu", "z:6"),
        ("learn pose part.ply --units mm --recall 95 -o new.apercu", "0 to 1"),
        ("learn pose set --objects mug -o new.apercu", "obj_000001"),
        ("evaluate b.apercu set --split val", "no split 'val'"),
        ("evaluate b.apercu part.ply", "not a folder"),
        ("explain b.apercu -o camera.json", ".html"),
        ("explain b.apercu --data nowhere -o r.html", "nowhere"),
        ("demo --folder part.ply/inside", "cannot be written"),
    ],
)
def test_a_mistake_is_named_and_no_file_changes(run, command, cause):
    def stamps():
        return {file: file.stat().st_mtime_ns for file in Path().iterdir()}

    before = stamps()
    run(command, 2)
    assert cause in run.err and len(run.err.splitlines()) == 1 and stamps() == before
