import pickle

import pytest

import darkcli


@pytest.mark.parametrize("thresh", [0.1, 1])
def test_detections_come_as_arrays_too(detector, thresh):
    model = darkcli.load("tiny.cfg", "tiny.weights")
    record = darkcli.detect(model, "picture.png", thresh=thresh)
    listed = model.detect("picture.png", thresh=thresh)
    (of_many,) = model.detect_many(["picture.png"], thresh=thresh)
    plain = list(record.detections)

    assert bool(plain) == (thresh < 1)
    assert isinstance(listed, list) and listed == of_many == plain
    for found in (record, listed, of_many, pickle.loads(pickle.dumps(listed))):
        assert found.xyxy.shape == (len(plain), 4)
        assert found.xyxy.tolist() == [list(d.xyxy) for d in plain]
        assert found.confidence.tolist() == [d.confidence for d in plain]
        assert found.class_id.tolist() == [d.class_id for d in plain]
        kinds = [array.dtype.kind for array in (found.xyxy, found.confidence, found.class_id)]
        assert kinds == ["f", "f", "i"]
