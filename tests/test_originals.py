"""Every command and public call that writes a file keeps to one rule: originals are safe."""

import ast
import inspect
import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import click
import pytest
from PIL import Image
from support import ROOT, SHAPES

import darkcli as library
from darkcli import DarkcliError
from darkcli.cli import main

MODEL = "shapes.cfg backup/shapes_final.weights"
CLIP = ROOT / "examples" / "clip.mp4"
PRECIOUS = b"a week of work\n"
needs_video = pytest.mark.skipif(not find_spec("av"), reason="needs the video extra")

# For each command and option that writes: its other arguments, the option's value, and a file
# that it writes. That file is never the first, where there are several.
TENSOR = {
    "make": "2x2", "convert": "x.npy", "reshape": "x.npy 4", "flatten": "x.npy", "pad": "x.npy 1",
    "add": "x.npy 1", "mul": "x.npy 2", "matmul": "x.npy x.npy", "apply": "x.npy leaky",
    "im2col": "x.npy --kernel 1", "col2im": "x.npy 2x1x2 --kernel 1",
}  # fmt: skip
COMMANDS = {
    ("detect", "--draw"): (f"{MODEL} valid", "out", "out/0004.png"),
    ("detect", "--output"): (f"{MODEL} valid --format yolo", "out", "out/0004.txt"),
    ("eval", "--draw"): (f"{MODEL} shapes.data", "out", "out/0004.png"),
    ("eval", "--fixes"): (f"{MODEL} shapes.data --draw out", "fixes.csv", "fixes.csv"),
    ("dataset", "--draw"): ("shapes.data -o project", "out", "out/valid/0004.png"),
    ("dataset", "--output"): ("shapes.data", "out", "out/obj.data"),
    ("retarget", "--output"): (f"{MODEL} --keep disc", "out", "out/shapes.names"),
    ("export", "--output"): (MODEL, "out.weights", "out.weights"),
    ("weights", "--filters"): (MODEL, "out.png", "out.png"),
    ("report", "--output"): ("shapes.cfg", "notes", "notes"),
    ("preprocess", "--output"): (f"{MODEL} valid/0004.png", "notes", "notes"),
    ("forward", "--dump"): (f"{MODEL} valid/0004.png", "notes", "notes"),
    ("forward", "--output"): (f"{MODEL} valid/0004.png --until 1", "notes", "notes"),
    ("forward", "--maps"): (f"{MODEL} valid/0004.png --until 1", "out", "out/layer_001.png"),
    ("backward", "--dump"): (f"{MODEL} valid/0004.png", "notes", "notes"),
    ("backward", "--output"): (f"{MODEL} valid/0004.png", "notes", "notes"),
    ("backward", "--heatmap"): (f"{MODEL} valid/0004.png -o g.npy", "out.png", "out.png"),
    **{
        (f"tensor {name}", "--output"): (f"{arguments} --write-order row", "my.cfg", "my.cfg")
        for name, arguments in TENSOR.items()
    },
}
READ_ONLY_OPTIONS = {
    "--cfg", "--weights", "--names", "--list", "--labels", "--results", "--calibrate", "--to",
    "--against", "--add-to", "--pictures", "--apply", "--log",
}  # fmt: skip

WEIGHTS, PICTURE = "backup/shapes_final.weights", "valid/0004.png"
CALLS = {
    ("detect", "draw"): ((WEIGHTS, PICTURE), {}, "out.png", "out.png"),
    ("detect_video", "draw"): ((WEIGHTS, CLIP), {"frames": "0:2"}, "out.mp4", "out.mp4"),
    ("evaluate", "draw"): ((WEIGHTS, "shapes.data"), {}, "out", "out/0004.png"),
    ("rank_checkpoints", "draw"): ((WEIGHTS, "shapes.data"), {}, "out", "out/0004.png"),
    ("evaluate", "fixes"): ((WEIGHTS, "shapes.data"), {}, "fixes.csv", "fixes.csv"),
    ("rank_checkpoints", "fixes"): ((WEIGHTS, "shapes.data"), {}, "fixes.csv", "fixes.csv"),
    ("inspect_dataset", "draw"): (("shapes.data",), {}, "out", "out/valid/0004.png"),
    ("inspect_dataset", "output"): (("shapes.data",), {}, "out", "out/obj.data"),
    ("inspect_weights", "filters"): ((WEIGHTS,), {}, "out.png", "out.png"),
    ("retarget", "output"): ((WEIGHTS,), {"keep": "disc"}, "out", "out/shapes.weights"),
    ("export", "output"): ((WEIGHTS,), {}, "out.weights", "out.weights"),
    ("report", "output"): (("shapes.cfg",), {}, "notes", "notes"),
    ("forward", "dump"): ((WEIGHTS, PICTURE), {}, "notes", "notes"),
    ("forward", "output"): ((WEIGHTS, PICTURE), {"until": 1}, "notes", "notes"),
    ("forward", "maps"): ((WEIGHTS, PICTURE), {"until": 1}, "out", "out/layer_001.png"),
    ("backward", "dump"): ((WEIGHTS, PICTURE), {}, "notes", "notes"),
    ("backward", "output"): ((WEIGHTS, PICTURE), {}, "notes", "notes"),
    ("backward", "heatmap"): ((WEIGHTS, PICTURE), {}, "out.png", "out.png"),
    ("write_array", "output"): (([1, 2],), {"order": "row"}, "my.cfg", "my.cfg"),
}


@pytest.fixture
def project(here):
    """examples/shapes, with six pictures in each split."""
    for name in ("shapes.cfg", "shapes.data", "shapes.names", WEIGHTS):
        plant(name, (SHAPES / name).read_bytes())
    for split in ("train", "valid"):
        for path in (SHAPES / split).glob("000[0-5].*"):
            plant(f"{split}/{path.name}", path.read_bytes())
        Path(f"{split}.txt").write_text("".join(f"{split}/000{n}.png\n" for n in range(6)))
    library.write_array([[1, 2], [3, 4]], "x.npy")


def plant(path, data=PRECIOUS):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def all_commands(group=main, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from all_commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_every_option_that_takes_a_path_is_known_to_read_or_is_tested_here():
    writing = {
        (name, param.opts[-1])
        for name, command in all_commands()
        for param in command.params
        if isinstance(param, click.Option) and isinstance(param.type, click.Path)
        if param.opts[-1] not in READ_ONLY_OPTIONS
    }
    assert writing == set(COMMANDS)


def test_every_public_call_that_writes_is_tested_here():
    written = {option.lstrip("-") for _, option in COMMANDS}
    calls = {name: getattr(library, name) for name in library.__all__}
    found = {
        (name, parameter)
        for name, call in calls.items()
        if inspect.isfunction(call)
        for parameter in written & set(inspect.signature(call).parameters)
    }
    assert found == set(CALLS)


def test_only_one_module_touches_the_disk():
    changing = {"write_bytes", "write_text", "mkdir", "makedirs", "hardlink_to"}
    changing |= {"copyfile", "copy2", "copytree", "rmtree", "tofile", "savez", "touch"}

    def writes(call):
        name = getattr(call.func, "attr", getattr(call.func, "id", ""))
        modes = {arg.value for arg in call.args if isinstance(arg, ast.Constant)}
        if ast.unparse(call).startswith(("open(os.devnull,", "open(os.dup(")):  # not on the disk
            return False
        linking = ast.unparse(call.func) in (
            "os.link",
            "os.symlink",
            "os.rename",
            "os.replace",
            "shutil.move",
            "np.save",
        )
        return (
            linking
            or name in changing
            or (name == "open" and modes & {"wb", "xb", "ab", "r+b", "a", "x"})
        )

    writers = {
        path.relative_to(ROOT).as_posix()
        for path in (ROOT / "darkcli").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and writes(node)
    }
    assert writers == {"darkcli/common/outputs.py"}


@pytest.mark.parametrize(("command", "option"), COMMANDS)
def test_a_command_replaces_an_original_only_when_told_to(darkcli, project, command, option):
    arguments, value, victim = COMMANDS[command, option]
    line = [*command.split(), *arguments.split(), option, value]
    plant(victim)
    before = snapshot()

    refused = darkcli(*line, status=2)

    assert snapshot() == before
    assert victim in refused.stderr and "--overwrite" in refused.stderr
    assert not refused.stdout
    darkcli(*line, "--overwrite")
    assert Path(victim).read_bytes() != PRECIOUS
    darkcli(*line)  # what it wrote itself is no obstacle


@pytest.mark.parametrize(("name", "parameter"), CALLS)
def test_a_call_replaces_an_original_only_when_told_to(project, name, parameter):
    if name == "detect_video":
        pytest.importorskip("av")
    arguments, options, value, victim = CALLS[name, parameter]

    def call(**more):
        result = getattr(library, name)(*arguments, **options, **{parameter: value}, **more)
        return list(result) if inspect.isgenerator(result) else result

    plant(victim)
    before = snapshot()
    with pytest.raises(DarkcliError, match="overwrite=True") as caught:
        call()

    assert (Path(caught.value.file), snapshot()) == (Path(victim), before)
    call(overwrite=True)
    assert Path(victim).read_bytes() != PRECIOUS
    call()


def test_edited_weights_replace_others_only_when_told_to(project):
    weights, before = library.read_weights(WEIGHTS), snapshot()
    weights.save(WEIGHTS)  # the same bytes
    weights.seen = 7
    with pytest.raises(DarkcliError, match="overwrite=True"):
        weights.save(WEIGHTS)
    with pytest.raises(DarkcliError, match="input"):
        weights.save("shapes.cfg", overwrite=True)
    assert snapshot() == before

    weights.save(WEIGHTS, overwrite=True)
    assert library.read_weights(WEIGHTS).seen == 7


@pytest.mark.parametrize(
    "line",
    [
        f"detect {MODEL} valid/0004.png --draw valid/0004.png",
        f"detect {MODEL} valid/0004.png --draw link.png",
        f"detect {MODEL} valid --draw valid",
        f"detect {MODEL} train/0004.png valid/0004.png --draw valid",
        f"detect {MODEL} --list 0004.txt --format yolo -o .",
        f"eval {MODEL} shapes.data --draw valid",
        f"export {MODEL} --clear-seen -o {WEIGHTS}",
        f"retarget {MODEL} --keep disc -o .",
        f"backward {MODEL} valid/0004.png --heatmap valid/0004.png",
        "dataset shapes.data -o .",
        "dataset lists/my.data -o lists",
        "tensor mul x.npy 2 -o x.npy",
    ],
)
def test_an_input_is_never_replaced(darkcli, project, line):
    os.link(PICTURE, "link.png")
    plant("0004.txt", b"valid/0004.png\n")
    plant("lists/train.txt", b"valid/0004.png\n")
    plant("lists/my.data", b"train=lists/train.txt\nnames=shapes.names\n")
    before = snapshot()

    assert "input" in darkcli(*line.split(), "--overwrite", status=2).stderr
    assert snapshot() == before


@pytest.mark.parametrize("ending", ["png", "jpg", "webp", "bmp"])
def test_its_own_drawing_is_drawn_over(darkcli, project, ending):
    path = Path(f"out.{ending}")
    darkcli("detect", WEIGHTS, PICTURE, "--draw", path)
    first = path.read_bytes()

    darkcli("detect", WEIGHTS, PICTURE, "--draw", path, "--thresh", 0.95)

    assert path.read_bytes() != first
    assert Image.open(path).convert("RGB").size == (160, 120)


@needs_video
@pytest.mark.parametrize("ending", ["mp4", "mov", "mkv", "webm"])
def test_its_own_video_is_drawn_over_and_another_is_not(darkcli, project, ending):
    path = Path(f"out.{ending}")
    darkcli("detect", WEIGHTS, CLIP, "--draw", path)
    first = path.read_bytes()
    darkcli("detect", WEIGHTS, CLIP, "--draw", path, "--frames", "0:2")
    assert len(path.read_bytes()) < len(first)

    shutil.copy(CLIP, path)
    darkcli("detect", WEIGHTS, CLIP, "--draw", path, status=2)
    assert path.read_bytes() == CLIP.read_bytes()


def test_the_drawing_of_a_late_frame_that_conflicts_leaves_no_earlier_one(darkcli, project):
    frames = [Image.open(f"valid/000{n}.png") for n in range(3)]
    frames[0].save("pages.tiff", save_all=True, append_images=frames[1:])
    plant("out/pages_000002.png")
    before = snapshot()

    darkcli("detect", WEIGHTS, "pages.tiff", "--frames", ":", "--draw", "out", status=2)

    assert snapshot() == before


@pytest.mark.parametrize(("folder", "drawn"), [("valid", "valid/drawn"), (".", "drawn")])
def test_drawing_into_the_searched_folder_can_be_repeated(darkcli, project, folder, drawn):
    Path("x.npy").unlink()
    line = ["detect", WEIGHTS, folder, "--recursive", "--draw", drawn]
    first, before = darkcli(*line), snapshot()

    assert (darkcli(*line).stdout, snapshot()) == (first.stdout, before)
    assert "0004.png" in darkcli("detect", WEIGHTS, drawn, "--recursive").stdout


@pytest.mark.parametrize(
    "line",
    [
        f"detect {MODEL} valid/0004.png --draw out.png --format yolo -o shapes.cfg/labels",
        "dataset shapes.data -o new --draw shapes.cfg/drawn",
    ],
)
def test_a_folder_that_cannot_be_made_leaves_no_other_output(darkcli, project, line):
    before = snapshot()
    assert "shapes.cfg: it is a file" in darkcli(*line.split(), status=2).stderr
    assert snapshot() == before


@pytest.mark.parametrize("command", [f"eval {MODEL}", "dataset"])
def test_drawings_among_labelled_pictures_are_not_counted(darkcli, project, command):
    line = [*command.split(), "valid", "--draw", "valid/drawn"]
    assert darkcli(*line).stdout == darkcli(*line).stdout


def test_an_empty_file_may_be_replaced_unless_it_is_a_label(darkcli, project):
    plant("empty.png", b"")
    plant("out/0004.txt", b"")

    darkcli("detect", WEIGHTS, PICTURE, "--draw", "empty.png")
    darkcli("detect", WEIGHTS, PICTURE, "--format", "yolo", "-o", "out", status=2)

    assert Path("empty.png").stat().st_size and not Path("out/0004.txt").stat().st_size


def test_a_raw_array_replaces_another_but_not_weights_of_that_name(darkcli, project):
    for value in (1, 2):
        darkcli("tensor", "make", 1, "--value", value, "-o", "out.bin")
    assert Path("out.bin").read_bytes() == b"\0\0\0\x40"

    shutil.copy(WEIGHTS, "model.bin")
    darkcli("tensor", "make", 1, "-o", "model.bin", status=2)


def test_a_new_project_shares_no_bytes_with_its_source(darkcli, project):
    darkcli("dataset", "shapes.data", "-o", "new")

    files = [path for path in Path("new").rglob("*") if path.is_file()]
    assert len(files) == 29
    assert all(path.stat().st_nlink == 1 and not path.is_symlink() for path in files)


CODE_PAGES = {
    "cp1251": ["круг", "квадрат", "треугольник"],
    "cp1253": ["κύκλος", "τετράγωνο", "τρίγωνο"],
    "cp1250": ["koło", "kwadrat  mały", "trójkąt"],
    "cp1254": ["yuvarlak", "dörtgen", "üçgen şekli"],
    "gbk": ["圆盘", "正方形", "三角形"],
}


@pytest.mark.parametrize("codec", CODE_PAGES)
@pytest.mark.parametrize(
    ("line", "written", "kept"),
    [
        (f"retarget {MODEL} --keep 2,0 -o new", "shapes.names", [2, 0]),
        (f"retarget {MODEL} --size 160 -o new", "shapes.names", [0, 1, 2]),
        ("retarget yolov3-tiny.cfg --to shapes.names -o new", "yolov3-tiny.names", [0, 1, 2]),
        ("dataset shapes.data -o new", "obj.names", [0, 1, 2]),
        ("dataset valid shapes.names -o new", "obj.names", [0, 1, 2]),
        ("dataset valid shapes.cfg -o new", "obj.names", [0, 1, 2]),
        ("dataset train -o new", "obj.names", [0, 1, 2]),
    ],
)
def test_names_keep_their_bytes(darkcli, project, codec, line, written, kept):
    names = [name.encode(codec) for name in CODE_PAGES[codec]]
    plant("shapes.names", b"\r\n".join(names))
    plant("train/classes.txt", b"\n".join(names))

    darkcli(*line.split())

    assert Path("new", written).read_bytes() == b"".join(names[i] + b"\n" for i in kept)


def test_a_comment_in_a_data_file_keeps_its_bytes(darkcli, project):
    comment = "# обучение на фигурах\n".encode("cp1251")
    plant("shapes.data", comment + Path("shapes.data").read_bytes())

    darkcli("retarget", WEIGHTS, "shapes.data", "--keep", "disc", "-o", "new")

    assert Path("new/shapes.data").read_bytes().startswith(comment)
