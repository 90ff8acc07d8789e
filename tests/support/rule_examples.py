"""For each cfg rule, cfgs that break it. Each word is a line, `~` is a blank, and `!` marks the
lines on which the rule must fire. With each goes a phrase that its finding must hold.
"""

from typing import NamedTuple

NET = "[net] width=32 height=32 channels=3"
CONV = "[convolutional] filters=8 size=3 pad=1 activation=leaky"
DOWN = f"{CONV} stride=2"
FEED = "[convolutional] filters=14 activation=linear"
ANCHORS = "anchors=4,5,6,8"
YOLO = f"[yolo] classes=2 num=2 {ANCHORS}"
DETECTOR = f"{DOWN} {FEED} {YOLO}"
FOUR = "classes=2 num=4 anchors=4,5,6,8,12,10,20,24"
TRUNK = f"{NET} {DOWN} {DOWN} {FEED}"
BRANCH = f"[route] layers=0 {FEED}"
JOIN = f"{DOWN} {DOWN} [upsample] [route] layers=-1,0"


class Example(NamedTuple):
    code: str
    cfg: str
    says: str
    target: str | None = None


_TABLE = [
    ("T001", "!person bicycle", "no [net] section"),
    ("T101", f"!\ufeff{NET} {CONV}", "byte-order mark"),
    ("T101", f"![net]\r width=8 height=8 channels=1 {CONV}", "CRLF", "pjreddie"),
    ("T102", f"{NET} ![Convolutional] ![maxpool]~#~small ![avgpool", "write [convolutional]"),
    ("T102", f"{NET} [maxpool]~#~small ![~avgpool~]", "write [avgpool]", "hank-ai"),
    ("T103", f"{NET} ![convolutonal]", "did you mean [convolutional]?"),
    ("T103", f"{NET} ![implicit_add] filters=4", "YOLOR"),
    ("T104", f"!batch=1 {NET} {CONV} ![net]", "before the first section"),
    ("T105", f"{NET} {CONV} !batch_normalize:~1 !stride=", "write batch_normalize=1"),
    ("T105", f"{NET} {CONV} !maxpool]", "write [maxpool]"),
    ("T106", f"{NET} {CONV} !\xa0stride=2 #\xa0fine", "U+00A0"),
    ("T107", f"{NET} {CONV} !<<<<<<<~HEAD stride=1 ======= stride=2 >>>>>>>~b", "conflict"),
    ("K001", f"{NET} {CONV} !Stride=2", "did you mean stride?"),
    ("K001", f"{NET} !classes=2 {CONV}", "it is a key of"),
    ("K001", f"{NET} [maxpool] size=2 !pad=1", "did you mean padding?"),
    ("K001", f"{NET} !colour=1 {CONV}", "refuses the file", "hank-ai"),
    ("K001", f"{NET} {FEED} !classes=2 num=2 {ANCHORS}", "such as [yolo] missing"),
    ("K002", f"{NET} {CONV} !size=5", "uses the first (3) and ignores 5"),
    ("K003", f"{NET} {CONV} [route] layers=0 !groups=2", "ignored by pjreddie's", "pjreddie"),
    ("K004", f"{NET} !steps=10 !scales=.1 {CONV}", "add policy=steps"),
    ("K005", f"{NET} [convolutional] !activation=leaky~#~note", "uses relu instead"),
    ("K005", f"{NET} !policy=stesp steps=1 {CONV}", "did you mean"),
    ("K005", f"{NET} [conv] activation=leaky~#~a [conv] !activation=x", "refuses", "hank-ai"),
    ("K005", f"{NET} [convolutional] !activation=mish", "uses relu", "pjreddie"),
    ("K006", f"{NET} !max_batches=5e5 {CONV} !stride=1~1 !batch_normalize=true", "write 500000"),
    ("K006", f"{NET} {CONV} {CONV} [route] !layers=-1, [route] !layers=-1~#~a,b", "as -1,0"),
    ("K006", f"{NET} !learning_rate=0,001 decay=5e-4 {CONV} stride=1~#~2,3", "is read as 0"),
    ("K007", f"{NET} {CONV} !stride=0", "at least 1"),
    ("K008", f"[net] !width=0 channels=3 {CONV}", "has width=0 and no height="),
    ("K008", f"{NET} {CONV} ![shortcut]", "no from="),
    ("K009", f"{NET} [convolutional] size=3 !pad=2 [conv] size=5 pad=2", "write padding=2"),
    ("K010", f"{NET} ![convolutional] {CONV}", "logistic"),
    ("S001", f"{NET} {CONV} [route] !layers=-5 [shortcut] !from=2", "layers 0 to 0"),
    ("S002", f"[net] !width=34 !height=30 channels=3 {JOIN} {JOIN}", "use 32 or 40"),
    ("S002", f"{NET} {DOWN} {DOWN} [route] !layers=-1,0", "joins 8x8"),
    ("S002", f"{NET} {DOWN} {DOWN} [route] !layers=-1,0 {CONV}", "must be equal"),
    ("S003", f"{NET} {DOWN} [convolutional] !size=20", "width=39, height=39"),
    ("S004", f"{NET} {CONV} {CONV} !groups=3", "nearest that works is 4"),
    ("S005", f"{NET} {CONV} [convolutional] filters=4 [sam] !from=0", "must give 8x32x32"),
    ("S006", f"{NET} [convolutional] !filters=2000000000 {CONV}", "2,147,483,647"),
    ("S006", f"[net] !width=1000000 height=1000 channels=3 {CONV}", "3,000,000,000 values"),
    ("S007", f"{NET} [softmax] ![maxpool] [route] layers=0 ![avgpool]", "needs an image"),
    ("S008", f"{NET} {CONV} {CONV} !{CONV} [route] layers=0", "layers 1 to 2"),
    ("S008", f"{NET} {DETECTOR} !{CONV}", "layer 3"),
    ("S009", f"{NET} {CONV} [convolutional] filters=4 [shortcut] !from=0", "common ones"),
    ("S010", f"{NET} [softmax] !tree=nowhere.tree", "nowhere.tree"),
    ("H001", f"{NET} [convolutional] !filters=14 [Gaussian_yolo] classes=2 num=2", "must be 22"),
    ("H001", f"{NET} [connected] !output=10 [detection] side=2 coords=4", "must be 24"),
    ("H002", f"{NET} {DETECTOR} [conv] filters=8 [yolo] !classes=3", "2 (line 15) and 3"),
    ("H003", f"{NET} {FEED} [yolo] classes=2 num=1 !mask=0,1 {ANCHORS}", "set num=2"),
    ("H004", f"{NET} {FEED} ![yolo] classes=2 num=2", "there are 0"),
    ("H004", f"{NET} {FEED} [yolo] classes=2 num=2 !{ANCHORS},9,9", "overflows", "pjreddie"),
    ("H005", f"{TRUNK} [yolo] {FOUR} mask=2,3 {BRANCH} [yolo] {FOUR} !mask=1,2", "mask=0,1,"),
    ("H006", f"{NET} [conv] filters=14 !activation=linear {YOLO} new_coords=1", "logistic"),
    ("H007", f"{NET} {FEED} [yolo] classes=2 num=2 !anchors=.1,.2,.3,.4", "fractions"),
    (
        "H008",
        f"{TRUNK} [yolo] {FOUR} mask=2,3 {BRANCH} [yolo] mask=0,1 !anchors=1,2,3,4,5,6,7,8 num=4",
        "same list",
    ),
    ("H007", f"{NET} {FEED} [yolo] classes=2 num=2 !anchors=4,5,60,90", "over twice"),
    ("H009", f"[net] !width=33 height=32 channels=3 {DETECTOR}", "use 32 or 34"),
    ("H010", f"{TRUNK} [yolo] {FOUR} mask=0,1 {BRANCH} [yolo] {FOUR} !mask=2,3", "swapped"),
    ("L001", f"{NET} !subdivisions=0 {CONV}", "crashes"),
    ("L002", f"{NET} !policy=steps steps=10 {CONV}", "needs scales"),
    ("L003", f"{NET} policy=steps !steps=9,5 scales=1,1 {CONV}", "steps=5,9"),
    ("L004", f"{NET} max_batches=100 !burn_in=1000 policy=steps !steps=400 {CONV}", "80,90"),
    ("L005", f"{NET} resize_step=2 {JOIN} {FEED} {YOLO} !random=1", "resize_step=4"),
    ("L005", f"{NET} {DOWN} antialiasing=1 {FEED} {YOLO} !random=1", "antialiasing (line 11)"),
    ("L005", f"{NET} [maxpool] antialiasing=2 {FEED} {YOLO} !random=1 {CONV}", "blur"),
    ("L006", f"{NET} !cutmix=1 {DETECTOR}", "classifiers"),
    ("L008", f"{NET} {DETECTOR} !counters_per_class=1,2,3", "3 values for 2 classes"),
    ("L008", f"{NET} !contrastive=1 {CONV} sway=1 !rotate=1", "together"),
    ("I001", f"{NET} {DETECTOR} !max=90 {BRANCH} {YOLO}", "set max=200 in every head"),
    ("I001", f"{NET} {DOWN} {FEED} !{YOLO} {BRANCH} {YOLO} max=300", "max=200 (the default)"),
    ("I001", f"{NET} {DETECTOR} !max=100 {BRANCH} {YOLO} !max=100", "90 boxes", "pjreddie"),
    ("I001", f"{NET} {FEED} [region] classes=2 num=2 !max=20", "30 boxes", "pjreddie"),
    ("I002", f"{NET} {DETECTOR} jitter=.49 {BRANCH} {YOLO} !jitter=.5", "crop a picture"),
    ("I002", f"{NET} {DETECTOR} !jitter=.6 {BRANCH} {YOLO}", "only the last head's"),
    ("I002", f"{NET} {DETECTOR} jitter=.6 {BRANCH} {YOLO} !jitter=1", "squeeze", "pjreddie"),
    ("I003", f"{NET} !angle=30 {DETECTOR}", "rotates no pictures"),
    ("I004", f"[net] width=32 height=32 !channels=4 {DETECTOR}", "1 or 3 channels"),
    ("I004", f"[net] width=32 height=32 !channels=2 {DETECTOR}", "stops", "hank-ai"),
    ("I004", f"[net] width=32 height=32 !channels=1 {DETECTOR}", "with 3 channels", "pjreddie"),
    ("B001", f"{NET} [conv] !activation=relu6 [connected] !activation=mish", "zeros"),
    ("B001", f"{NET} [cost] ![connected]", "zeros from [cost]"),
    ("B002", f"{NET} [conv] size=3 !dilation=2 [conv] size=1 !padding=1 [conv] stride=2", "1x1"),
    ("B003", f"{NET} {DOWN} antialiasing=1 {CONV} [route] !layers=0", "before the blur"),
    ("B003", f"{NET} {CONV} [conv] filters=4 {CONV} [shortcut] !from=1", "past the end"),
    ("B004", f"{NET} [convolutional] size=1 !xnor=1", "multiple of 32"),
    ("B005", f"{NET} {CONV} {CONV} [shortcut] from=0 !weights_type=per_channel", "refuses"),
    ("B005", f"{NET} ![batchnorm]", "crashes", "pjreddie"),
    ("B005", f"!{NET} [connected] [softmax]", "divides by zero"),
    ("B006", f"{NET} ![history]", "cannot be used for inference"),
    ("B007", f"{NET} {CONV} !dontload=1 {CONV} dontload=1", "misread"),
    ("B008", f"{NET} ![maxpool] size=5 stride=1", "AVX", "alexeyab"),
    ("B009", f"{NET} [maxpool] maxpool_depth=1 !antialiasing=1", "blurs nothing"),
    ("B009", f"{NET} [conv] size=3 pad=1 xnor=1 !dilation=2 !groups=3", "ignored with xnor"),
    ("F001", f"{NET} ![l2norm]", "AlexeyAB's refuses the file"),
    ("F002", f"{NET} ![l2norm]", "only to pjreddie's fork", "alexeyab"),
    ("F003", f"{NET} !decay=5e-4 !;hue=1 ;note {CONV}", "write decay=0.0005", "hank-ai"),
    ("F003", f"[net] !width=48 height=32 channels=3 {DETECTOR}", "use 32 or 64", "hank-ai"),
    ("F004", f"{NET} {FEED} ![region] classes=2 num=2", "never reports", "hank-ai"),
]
EXAMPLES = [Example(*row) for row in _TABLE]


def lines_of(short):
    return [word.replace("~", " ") for word in short.split(" ")]


def bytes_of(short):
    return "".join(f"{line.removeprefix('!')}\n" for line in lines_of(short)).encode()
