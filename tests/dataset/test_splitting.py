"""Which pictures are set aside for validation."""

import logging
import shutil
from itertools import groupby

import pytest
from PIL import ImageOps
from support.photos import frame, photo, save

from darkcli.dataset.records import Label, LabelledPicture
from darkcli.dataset.splitting import choose_valid
from darkcli.dataset.thumbnails import read_thumbnails
from darkcli.errors import DarkcliError


@pytest.fixture(autouse=True)
def _notes(here, caplog):
    caplog.set_level(logging.INFO, "darkcli")


def labelled(path, picture, class_ids=(0,)):
    labels = [Label(class_id, (0.5, 0.5, 0.2, 0.2)) for class_id in class_ids]
    return LabelledPicture.of(save(path, picture), "labels.txt", labels)


def valid_of(pictures, fraction=0.2):
    return choose_valid(pictures, fraction, read_thumbnails(own.path for own in pictures))


def test_copies_and_variants_stay_on_one_side(caplog):
    pictures = [labelled(f"a/{i}_jpg.rf.1.jpg", photo(i)) for i in range(30)]
    pictures += [labelled(f"b/{i}.png", ImageOps.mirror(photo(i))) for i in range(30)]
    pictures += [labelled(f"c/{i}_jpg.rf.2.jpg", photo(i).rotate(40)) for i in range(30)]

    valid = valid_of(pictures)

    assert valid[:30] == valid[30:60] == valid[60:] and sum(valid) == 18
    assert not caplog.text


def test_unrelated_pictures_of_one_source_are_divided(caplog):
    assert sum(valid_of([labelled(f"image_jpg.rf.{i}.jpg", photo(i)) for i in range(30)])) == 6
    assert not caplog.text


def test_each_class_gets_its_share_and_a_lone_one_is_trained_on():
    classes = [[0]] * 40 + [[1, 1]] * 20 + [[0, 2]] * 5 + [[3]] * 2 + [[4]] + [[]] * 12
    pictures = [labelled(f"{i}.jpg", photo(i), own) for i, own in enumerate(classes)]

    valid = valid_of(pictures)

    held = [class_id for own, is_valid in zip(classes, valid) if is_valid for class_id in own]
    assert held.count(0) == pytest.approx(9, abs=1)
    assert [held.count(class_id) for class_id in (1, 2, 3, 4)] == [8, 1, 1, 0]
    assert sum(valid) == 16


def test_the_choice_goes_by_content_and_not_by_order_or_place():
    pictures = [labelled(f"a/{i}.png", photo(i), [i % 3]) for i in range(30)]
    moved = [labelled(f"b/{99 - i}.png", photo(i), [i % 3]) for i in range(30)]

    assert valid_of(pictures) == valid_of(moved[::-1])[::-1]


@pytest.mark.parametrize("camera", ["fixed", "panning"])
def test_each_video_stays_on_one_side(camera, caplog):
    def shot(video, step):
        if camera == "fixed":
            return frame(video, step)
        return photo(video, (240, 150)).crop((3 * step, 0, 3 * step + 200, 150))

    pictures = [labelled(f"{12 * v + s}.jpg", shot(v, s)) for v in range(5) for s in range(12)]

    valid = valid_of(pictures)

    assert sorted(sum(valid[start : start + 12]) for start in range(0, 60, 12)) == [0, 0, 0, 0, 12]
    assert not caplog.text


def test_a_fixed_camera_is_split_by_runs_in_file_order(caplog):
    pictures = [labelled(f"f{step}.jpg", frame(0, step), [step // 50]) for step in range(100)]

    valid = valid_of(pictures)

    assert sum(valid[:50]) == sum(valid[50:]) == 10
    assert len(list(groupby(valid))) <= 5
    assert "100 pictures are alike" in caplog.text and "runs in file order" in caplog.text


def test_the_empty_frames_of_a_fixed_camera_are_all_trained_on():
    shots = [frame(0, i) if i // 5 % 3 == 0 else photo(0, (200 + i, 150)) for i in range(60)]

    valid = valid_of([labelled(f"{i}.bmp", shot) for i, shot in enumerate(shots)])

    assert sum(valid) == pytest.approx(12, abs=1)
    assert all(i // 5 % 3 == 0 for i in range(60) if valid[i])


def test_a_scene_in_which_nothing_moves_is_split_too():
    valid = valid_of([labelled(f"{i}.bmp", photo(0, (200 + i, 150))) for i in range(20)])

    assert sum(valid) == 4 and len(list(groupby(valid))) <= 5


def test_another_size_than_was_asked_for_is_explained(caplog):
    pictures = [labelled(f"{i}.jpg", photo(i), [i // 2]) for i in range(20)]

    assert sum(valid_of(pictures, 0.1)) == 10
    assert "valid has 50%" in caplog.text


def test_pictures_without_labels_or_files_are_not_chosen():
    useless = [LabelledPicture.of(save(f"u{i}.jpg", photo(i)), None, []) for i in range(10, 20)]
    useless += [LabelledPicture.of(f"missing{i}.jpg", "labels.txt", []) for i in range(10)]

    valid = valid_of([*useless, *(labelled(f"{i}.jpg", photo(i)) for i in range(10))])

    assert (sum(valid[:20]), sum(valid)) == (0, 2)


def test_all_pictures_cannot_be_set_aside():
    with pytest.raises(DarkcliError, match="leaves no picture"):
        valid_of([labelled(f"{i}.jpg", photo(i)) for i in range(3)], 1)


def test_one_picture_cannot_be_divided():
    only = labelled("a.jpg", photo(0))
    again = LabelledPicture.of(shutil.copy("a.jpg", "b.jpg"), "labels.txt", [])

    with pytest.raises(DarkcliError, match="leaves no picture"):
        valid_of([only, again])
