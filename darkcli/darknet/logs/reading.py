"""From the lines that any fork prints to its runs, in one pass."""

from __future__ import annotations

import re
from collections.abc import Iterable
from math import nan

from darkcli.common.wording import plural
from darkcli.darknet.dialects import AB, HK, PJ
from darkcli.darknet.logs.runs import LossPoint, MapPoint, Message, Repeated, Run
from darkcli.darknet.logs.text import NEW_CELL

MISSING_LABEL = "Can't open label file"
BAD_PICTURE, BAD_LABEL, BLANK_PATH = "Cannot load image", "Wrong annotation", "Very small path"
OUT_OF_MEMORY = re.compile(
    r"out of memory|memory allocation failed|ALLOC_FAILED|out of CPU RAM|[Ff]ailed to \w\w?alloc"
)
# Only a run that trains prints one of these.
TRAINING = re.compile(r", Momentum: |, train = 1| avg(?: loss)?, \S{1,30} rate, |, avg loss=")

_NUMBER = r"-?(?:\d{1,60}\.\d{1,30}|nan(?:\(\w{1,9}\))?|inf|1\.[#]\w{1,9})"  # 1.#INF on Windows
_ITERATION = re.compile(
    rf"""(?<![\d.])(?P<iteration>\d{{1,9}})(?:,\ \d{{1,9}}\.\d{{1,9}})?:  # a classifier's epoch
    \ (?P<loss>{_NUMBER}),\ (?P<average>{_NUMBER})\ avg(?:\ loss)?,\ (?P<rate>{_NUMBER})\ rate,
    \ \S{{1,30}}\ seconds,\ (?P<images>-?\d{{1,20}})\ images
    (?:,\ (?P<left>\d{{1,9}}\.\d{{6}})\ hours)?""",
    re.VERBOSE,
)
_HANK_AI_ITERATION = re.compile(
    rf"""(?<![\d.])(?P<iteration>\d{{1,9}}):\ loss=(?P<loss>{_NUMBER}),
    \ avg\ loss=(?P<average>{_NUMBER}),.{{0,80}}\ rate=(?P<rate>{_NUMBER}),
    .{{0,120}}\ (?P<images>-?\d{{1,20}})\ images
    (?:,\ time\ remaining=(?P<left>[\d.]{{1,9}}\ [a-z]{{1,12}})\s)?""",
    re.VERBOSE,
)
# `detector map` never prints the first form. It does print the second, in a run of its own.
_MAP = re.compile(r"mean_average_precision (?:\(mAP@[\d.]{1,9}\) )?= (\d\.\d{6}|-?nan)")
_HANK_AI_MAP = re.compile(r"mean average precision \(mAP@[\d.]{1,9}\)=(\d{1,3}\.\d\d)%")
_BEST = re.compile(r"best ?= ?(\d{1,3}\.\d\d) ?%")
_TITLE = re.compile(r"/(\d{1,9}): loss=")
_SAVE = re.compile(r"Saving weights to (.{1,4096}\.(?:weights|backup))")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}[A-Za-z]")

_HEADS = ("v3 (", "Region ", " total_bbox", "Detection Avg")
_FROM_STDERR = re.compile(r"Saving weights to |v3 \(| total_bbox = |Cannot load image")
_STARTS = re.compile(r"layer +filters +size|CUDA-version: |GPU isn't used")
_ERROR = re.compile(
    r"CUDA Error|cuDNN Error|Error message: |Couldn't open file|Error: You set incorrect"
    r"|Assertion `|Segmentation fault|\(core dumped\)"
)
_COMPLAINT = re.compile("|".join([MISSING_LABEL, BAD_PICTURE, BAD_LABEL, BLANK_PATH]))
_ALEXEYAB = re.compile(r"size/strd|Total BFLOPS|mini_batch = ")
_HANK_AI = re.compile(r"Darknet [Vv]\d")
_FINISHED = re.compile(r"to train from the beginning|has reached max batch limit")
_MOST_ERRORS, _MOST_SAVES, _MOST_GPUS, _LONGEST_MESSAGE = 10, 10_000, 8, 500


def read_runs(lines: Iterable[str]) -> list[Run]:
    """Those that trained, or tried to. A notebook or nohup.out also holds runs that detect."""
    reader = _Reader()
    reader.read(lines)
    runs = [*reader.runs, reader.run]
    return list(filter(_is_training, runs)) or [r for r in runs if r.errors and r.trains is None]


def _is_training(run: Run) -> bool:
    """pjreddie's fork runs out of memory before it says what it was to do."""
    if run.trains is None:
        return any(OUT_OF_MEMORY.search(error.text) for error in run.errors)
    return run.trains


def _number(text: str) -> float:
    return nan if "nan" in text or "#" in text else float(text)


def _duration(hours: float) -> str:
    return f"{hours:.1f} hours" if hours >= 1 else plural(round(60 * hours), "minute")


class _Reader:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.run = Run()
        self.number = 0  # of the line

    def read(self, lines: Iterable[str]) -> None:
        """stdout is written in blocks, so stderr tears its lines, which are joined again."""
        torn, previous, ended = "", "", True
        for line in lines:
            self.number += ended
            ended = line[-1] == "\n"  # a counter's bare CR starts no line for grep or a pager
            if line.startswith(_HEADS) and "Saving" not in line:  # most of a log
                if MISSING_LABEL in self.run.complaints:
                    self._head(line)
                continue
            if "\x1b" in line:
                line = _COLOUR.sub("", line)
            if line.startswith(" Tensor Cores"):  # from stderr, with a line break before it
                torn = torn or previous.rstrip("\r\n")[-_LONGEST_MESSAGE:]
                continue
            if found := _FROM_STDERR.search(line):
                torn, line = torn or line[: found.start()], line[found.start() :]
            elif torn:
                torn, line = "", line if line == NEW_CELL else torn + line
            self._line(line, previous)
            previous = line

    def _line(self, line: str, previous: str) -> None:
        if line == NEW_CELL:
            self._next_run()
        elif line.isspace() or (line.startswith("Loaded: ") and line.endswith("seconds\n")):
            return
        elif not self._progress(line):
            self._stage(line)
            self._trouble(line, previous)

    def _next_run(self) -> None:
        if self.run.trains or self.run.errors:
            self.runs.append(self.run)
        self.run = Run()

    def _progress(self, line: str) -> bool:
        """Whether it is one of the lines that come with each iteration."""
        point = None
        if " images" in line:
            point = (_HANK_AI_ITERATION if "avg loss=" in line else _ITERATION).search(line)
        if point:
            self._iteration(point, line)
        if title := _TITLE.search(line):
            self.run.max_batches = int(title[1])
        if best := _BEST.search(line):
            self.run.stated_best = round(float(best[1]) / 100, 4)
        return bool(point or title or best)

    def _iteration(self, found: re.Match[str], line: str) -> None:
        numbers = map(_number, found.group("loss", "average", "rate"))
        point = LossPoint(int(found["iteration"]), *numbers)
        last = self.run.loss[-1].iteration if self.run.loss else -1
        if point.iteration == last:
            self.run.loss.pop()
        elif point.iteration < last:
            if _lost_digits(point, last):
                return
            self._next_run()
        run = self.run
        run.trains = True
        run.loss.append(point)
        run.batch = int(found["images"]) // max(point.iteration, 1)
        if found.re is _HANK_AI_ITERATION:
            run.fork, run.time_left = HK, found["left"]
        else:
            run.fork = run.fork or (AB if "avg loss" in line or "hours left" in line else PJ)
            run.time_left = found["left"] and _duration(float(found["left"]))
        if not run.first_nan and not point.is_finite:
            run.first_nan = self._message(line[found.start() :])

    def _head(self, line: str) -> None:
        if "IOU: " in line:
            self.run.head_lines += 1
            self.run.head_lines_with_objects += "IOU: 0.000000" not in line and "nan" not in line

    def _stage(self, line: str) -> None:
        """A run's start, an mAP, a checkpoint, or its end."""
        if _STARTS.search(line):
            self._next_run()
        if _HANK_AI.search(line):
            self._next_run()
            self.run.fork = HK
        elif ", Momentum: " in line or ", train = " in line:
            if self.run.loss or self.run.began:
                self._next_run()
            self.run.began = ", Momentum: " in line
            self.run.trains = self.run.trains or "train = 0" not in line
        elif found := _MAP.search(line):
            self._map(_number(found[1]))
        elif (found := _HANK_AI_MAP.search(line)) and not self.run.finished:
            self._map(round(float(found[1]) / 100, 4))
        elif found := _SAVE.match(line):
            if len(self.run.saves) < _MOST_SAVES:
                self.run.saves[found[1]] = self.run.loss[-1].iteration if self.run.loss else 0
            self.run.finished |= found[1].endswith("_final.weights")
        elif _FINISHED.search(line):
            self.run.finished = True
        if _ALEXEYAB.search(line):
            self.run.fork = self.run.fork or AB

    def _map(self, score: float) -> None:
        run = self.run
        if run.loss and not (run.map and run.map[-1].iteration == run.loss[-1].iteration):
            run.map.append(MapPoint(run.loss[-1].iteration, score))

    def _trouble(self, line: str, previous: str) -> None:
        run = self.run
        if found := _COMPLAINT.search(line):
            first = Repeated(self._message(line[found.start() :]))
            run.complaints.setdefault(found[0], first).count += 1
        is_error = _ERROR.search(line) or "Darknet error location" in previous
        if is_error and not run.finished and len(run.errors) < _MOST_ERRORS:
            run.errors.append(self._message(line))

    def _message(self, text: str) -> Message:
        return Message(self.number, text.strip()[:_LONGEST_MESSAGE])


def _lost_digits(point: LossPoint, last: int) -> bool:
    """Whether `23: ...` is the end of a torn `1423: ...`. At a restart, loss equals average."""
    following = (str(last + step) for step in range(1, _MOST_GPUS + 1))
    is_ending = any(number.endswith(str(point.iteration)) for number in following)
    return is_ending and point.loss != point.average
