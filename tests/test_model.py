"""The public Python interface."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import write_cfg, write_model

import darkcli


def test_the_public_names_are_these():
    names = "DarkcliError DarkcliWarning Detection Model Network Prediction Tensor"
    assert darkcli.__all__ == [*names.split(), "col2im", "im2col", "load", "read_network"]
    assert [getattr(darkcli, name).__name__ for name in darkcli.__all__] == darkcli.__all__


def test_forward_gives_the_outputs_or_what_is_kept(detector):
    model, x = darkcli.load(detector), darkcli.Tensor.random((3, 32, 32), seed=0)
    assert {i: t.shape for i, t in model.forward(x).items()} == {3: (14, 8, 8), 8: (14, 16, 16)}
    kept = model.forward(x, keep=[4, 1, -1])
    assert list(kept) == [1, 4, 8] and kept[1] == kept[4]
    kept[1].fill(0)
    assert kept[4].flat.any()
    with pytest.raises(darkcli.DarkcliError, match="no layer 9"):
        model.forward(x, keep=[9])


def test_a_picture_may_come_in_any_form(detector):
    model, image = darkcli.load(detector), Image.open("picture.png")
    expected = model.detect("picture.png")
    assert {found.name for found in expected} == {"cat", "dog"}
    planes = darkcli.Tensor(np.asarray(image).transpose(2, 0, 1))
    for form in (Path("picture.png").read_bytes(), image, np.asarray(image), planes):
        assert model.detect(form) == expected


def test_a_pickled_model_needs_no_files(detector):
    model, image = darkcli.load(detector), Image.open("picture.png").copy()
    expected, data = model.detect(image), pickle.dumps(model)
    for path in Path().iterdir():
        path.unlink()
    assert pickle.loads(data).detect(image) == expected


def test_errors_survive_pickling():
    error = pickle.loads(pickle.dumps(darkcli.DarkcliError("bad", hint="mend", file="a", line=2)))
    assert str(error) == "a:2: bad (mend)"


def test_one_model_serves_several_threads(here, rng):
    layers = (
        "[conv] filters=24 activation=leaky [conv] filters=24 groups=24 size=3 [conv] filters=4"
    )
    model = darkcli.load(write_model("m", f"[net] width=128 height=128 channels=3 {layers}"))
    inputs = list(rng.random((12, 3, 128, 128)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.forward, inputs)) == list(map(model.forward, inputs))


def test_recurrent_state_lasts_until_reset(here):
    model = darkcli.load(write_model("m", "[net] inputs=2 [lstm] output=3"))
    first = model.forward([1, 0])
    assert model.forward([1, 0]) != first
    model.reset()
    assert model.forward([1, 0]) == first


def test_loading_refuses_or_warns(here):
    cfg = write_cfg("m.cfg", "[net] width=99 height=99 channels=3 [conv] Filters=4")
    with pytest.warns(darkcli.DarkcliWarning, match=r"m\.cfg:6: .*Filters"):
        with pytest.raises(darkcli.DarkcliError, match="no weights"):
            darkcli.load(cfg)
        with pytest.raises(darkcli.DarkcliError, match="of memory"):
            darkcli.load(cfg, random_weights=True, max_memory=10_000)
