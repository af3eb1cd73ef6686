import numpy as np
import pytest

from apercu import Evidence, InputError, Schema, read_schemas
from apercu.engine.belief import Belief, probability
from apercu.scene.evidence import learn_confidence, learn_key, stepped
from apercu.scene.schemas import Hierarchy

TOML = """
[opening]
part_of = "house"
key = [{ measure = "inside house", at_least = 0.2 }]

[window]
is_a = "opening"
secondary = [{ measure = "aspect", at_most = 0.2, effect = -1 }]
"""
PYTHON = """
from apercu import Evidence, Schema
SCHEMAS = [
    Schema("opening", part_of="house", key=[Evidence("inside house", at_least=0.2)]),
    Schema("window", is_a="opening", secondary=[Evidence("aspect", at_most=0.2, effect=-1)]),
]
"""


def file_of(folder, name, text):
    (folder / name).write_text(text, "utf-8")
    return folder / name


def test_toml_and_python_say_the_same(tmp_path):
    assert read_schemas(file_of(tmp_path, "a.TOML", "\ufeff" + TOML)) == read_schemas(
        file_of(tmp_path, "a.py", PYTHON)
    )


def test_what_is_written_beats_what_is_inherited_which_beats_what_is_learned(tmp_path):
    learned = [
        Schema("window", part_of="sky", key=[], secondary=[]),
        Schema("house", part_of="window", key=[]),
    ]
    hierarchy = Hierarchy(
        ["sky", "house", "window"], read_schemas(file_of(tmp_path, "a.toml", TOML)), learned
    )

    key, secondary = Evidence("inside house", at_least=0.2), Evidence("aspect", at_most=0.2, effect=-1)
    assert hierarchy["window"] == Schema("window", "opening", "house", [key], [secondary])
    assert hierarchy["house"] == Schema("house", key=[])
    assert hierarchy.predictors("window") == [1]


def test_the_schemas_of_an_interpreter_can_be_printed_and_read_back(written, tmp_path):
    again = written.with_schemas(file_of(tmp_path, "all.toml", written.schemas.to_toml()))
    assert dict(again.schemas) == dict(written.schemas)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[window", "not TOML"),
        ('is_a = "x"', "outside any schema"),
        ("[windw]", "did you mean 'window'"),
        ('[window]\npart_of = "House"', "did you mean 'house'"),
        ('[window]\npartof = "house"', "did you mean 'part_of'"),
        ('[window]\nkey = [{ measure = "aera", at_least = 1 }]', "did you mean 'area'"),
        ('[window]\nkey = [{ measure = "area" }]', "needs at_least"),
        ('[window]\nkey = [{ measure = "area", at_least = "big" }]', "numbers"),
        ('[window]\nkey = ["area"]', "must be a table"),
        ('[window]\nsources = "lines"', "must be a list"),
        ('[window]\nsources = ["line"]', "did you mean 'lines'"),
        ('[window]\nsources = ["lines"]', "only by learning"),
        ('[window]\nis_a = "door"\n[door]\nis_a = "window"', "circle"),
        ('[window]\npart_of = "a"\n[a]\npart_of = "window"', "circle"),
    ],
)
def test_a_faulty_schema_file_is_refused_with_the_cause(learned, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        learned.with_schemas(file_of(tmp_path, "bad.toml", text))


@pytest.mark.parametrize("chance", [0.03, 0.2, 0.6, 0.9, 0.97])
@pytest.mark.parametrize("steps", [-2, -1, 0, 1, 2])
def test_an_effect_is_a_whole_step_of_the_scale(chance, steps):
    moved = float(probability(stepped(np.log(chance / (1 - chance)), steps)))
    assert Belief.of(moved) == np.clip(Belief.of(chance) + steps, 0, 4)


def test_planted_key_and_secondary_evidence_is_recovered(rng):
    measures = {name: rng.uniform(0.01, 0.99, 1500) for name in ("support", "area", "on road", "fill")}
    right = rng.random(1500) < np.where(measures["on road"] > 0.8, 0.9, 0.4)
    fold, is_speck = np.arange(1500) % 3, measures["area"] < 0.26

    (key,) = learn_key(measures, right & ~is_speck, np.where(is_speck, 1.0, -1.0), fold)
    first = learn_confidence(measures, right, fold)[1][0]

    assert (key.measure, key.at_least) == ("area", pytest.approx(0.26, abs=0.03))
    assert (first.measure, first.at_least, first.effect) == ("on road", pytest.approx(0.8, abs=0.03), 1)
    assert learn_key(measures, right, np.full(1500, -1.0), fold) == []
