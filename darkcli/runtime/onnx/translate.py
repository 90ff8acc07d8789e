# ruff: noqa
from darkcli.runtime.onnx.rules import STATE_IN as STATE_IN  # MOVED  # noqa
from darkcli.runtime.onnx.rules import STATE_OUT as STATE_OUT  # MOVED  # noqa
from darkcli.runtime.onnx.rules import fed_key as fed_key  # MOVED  # noqa
from darkcli.runtime.onnx.rules import outputs_of as outputs_of  # MOVED  # noqa
from darkcli.runtime.onnx.rules import state_key as state_key  # MOVED  # noqa
from darkcli.runtime.onnx.rules import translate as translate  # MOVED  # noqa
from darkcli.runtime.onnx.rules import translate_fragment as translate_fragment  # MOVED  # noqa
