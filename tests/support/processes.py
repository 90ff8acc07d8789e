"""Starting and watching processes, without timing them."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def started(*args, text=False):
    """darkcli as a shell starts it: in a group of its own, and heeding Ctrl-C."""
    with subprocess.Popen(
        [sys.executable, "-m", "darkcli", *args],
        text=text,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)
    return answer


def workers_of(pid=None):
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.Error):
            found += [child] if "answer_calls" in " ".join(child.cmdline()) else []
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
