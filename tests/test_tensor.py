import math
import pickle

import numpy as np
import pytest

from darkcli import Tensor


@pytest.fixture
def t():
    return Tensor(np.arange(12).reshape(2, 2, 3))


def values(tensor):
    return tensor.flat.tolist()


@pytest.mark.parametrize(
    "given, shape",
    [(5, (1, 1, 5)), ((2, 3), (1, 2, 3)), ((4, 2, 3), (4, 2, 3)), ((1, 1, 2), (1, 1, 2))],
)
def test_it_has_three_axes_and_remembers_those_given(given, shape):
    tensor = Tensor.zeros(given)
    assert tensor.shape == (tensor.channels, tensor.rows, tensor.cols) == shape
    assert tensor.raw_shape == tensor.clone().raw_shape == np.zeros(given).shape
    assert values(tensor) == [0] * math.prod(shape) and tensor.size == math.prod(shape)
    assert values(Tensor.ones(given)) == [1] * tensor.size
    assert not tensor.empty and Tensor().empty


def test_it_copies_what_it_is_made_from_but_not_for_numpy():
    source = np.zeros((1, 2, 2), np.float32)
    tensor = Tensor(source)
    np.asarray(tensor)[0, 1, 1] = 7
    assert tensor[0, 1, 1] == 7 and not source.any()
    assert not np.shares_memory(np.array(tensor), tensor.flat)


def test_getting_and_setting(t):
    assert (t[1, 0, 2], t.flat[8], values(t[1])) == (8, 8, [6, 7, 8, 9, 10, 11])
    t[0] = 1
    t[1] = [[2, 3, 4], [5, 6, 7]]
    t[0, 1, 0] = 8
    t.flat[11] = 9
    assert values(t) == [1, 1, 1, 8, 1, 1, 2, 3, 4, 5, 6, 9]


def test_column_major_runs_down_the_columns_of_each_channel(t):
    armadillo = [0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11]
    assert values(t.flatten("column")) == armadillo
    assert t.flatten().raw_shape == (12,)
    assert Tensor.zeros((2, 2, 3)).fill(armadillo, "column") == t
    assert values(t.reshape((3, 4), "column")) == [0, 4, 6, 10, 3, 2, 9, 8, 1, 5, 7, 11]


def test_row_major_reshape_keeps_the_order(t):
    assert t.reshape((-1, 4)).raw_shape == (3, 4)
    assert values(t.reshape((3, 2, 2))) == list(range(12))


def test_padding():
    padded = Tensor([[1, 2]]).pad((1, 0, 2, 1), 9)
    assert np.asarray(padded).tolist() == [[[9, 9, 9, 9, 9], [9, 9, 1, 2, 9]]]


def test_arithmetic_broadcasts_per_channel_from_either_side(t):
    factors = Tensor([[[10]], [[100]]])
    expected = [10 * n for n in range(6)] + [100 * n for n in range(6, 12)]
    assert values(t * factors) == values(factors.multiply(t)) == expected
    assert values(1 + t + t) == [2 * n + 1 for n in range(12)]


def test_uint8_arithmetic_does_not_wrap():
    pixels = Tensor([200, 100], np.uint8)
    assert pixels.dtype == pixels.pad((1, 1, 1, 1)).dtype == pixels.flatten().dtype == np.uint8
    assert values(pixels + pixels) == [400, 200] and (pixels * 2).dtype == np.float32


@pytest.mark.parametrize("function", [np.sqrt, math.sqrt, lambda v: v**0.5 if v > 0 else 0])
def test_transform_takes_array_and_scalar_functions(function):
    assert values(Tensor([0, 4, 9]).transform(function)) == [0, 2, 3]


def test_random_is_seeded_and_uniform():
    a = Tensor.random((4, 50, 50), seed=1)
    assert a == Tensor.random((4, 50, 50), seed=1) != Tensor.random((4, 50, 50), seed=2)
    assert 0 <= a.flat.min() < 0.01 and 0.99 < a.flat.max() < 1
    assert a.flat.mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "method",
    [
        Tensor.clone,
        Tensor.flatten,
        lambda t: t.reshape((2, 2, 3)),
        lambda t: t.pad((0, 0, 0, 0)),
        lambda t: t + 0,
        lambda t: t.transform(lambda v: np.negative(v, out=v)),
        lambda t: pickle.loads(pickle.dumps(t)),
    ],
)
def test_results_are_independent_of_the_original(t, method):
    method(t).fill(-1)
    assert values(t) == list(range(12))


@pytest.mark.parametrize(
    "mistake, error",
    [
        (lambda t: t.fill([1, 2]), ValueError),
        (lambda t: t.fill([1]), ValueError),
        (lambda t: t.fill(0, "F"), ValueError),
        (lambda t: t.reshape((5, 2)), ValueError),
        (lambda t: t.reshape((1, 2, 2, 3)), ValueError),
        (lambda t: t.pad((1, 1)), ValueError),
        (lambda t: t + Tensor([1, 2, 3]), ValueError),
        (lambda t: t * Tensor.ones((3, 1, 1)), ValueError),
        (lambda t: t.__setitem__(0, np.zeros((3, 2))), ValueError),
        (lambda t: t[2], IndexError),
        (lambda t: t[0, 1], IndexError),
        (lambda t: t[0, 2, 0], IndexError),
        (lambda t: t.flat[12], IndexError),
        (lambda t: Tensor([256], np.uint8), ValueError),
        (lambda t: Tensor(["a"]), ValueError),
        (lambda t: Tensor.zeros(3, np.float64), ValueError),
    ],
)
def test_mistakes_raise(t, mistake, error):
    with pytest.raises(error):
        mistake(t)
    assert values(t) == list(range(12))


def test_show_is_readable_at_any_size():
    assert Tensor([[1, 2.5]]).show() == "Tensor(1x1x2 CxHxW, float32)\nchannel 0\n[[1.  2.5]]"
    assert len(str(Tensor.zeros((512, 100, 100))).splitlines()) < 60


def test_numpy_is_a_view_with_three_axes():
    tensor = Tensor([[1, 2], [3, 4]])
    tensor.numpy()[0, 1, 0] = 9
    assert tensor.numpy().tolist() == [[[1, 2], [9, 4]]]


def test_subtraction_on_either_side_never_wraps_round():
    low, high = Tensor([1, 2], np.uint8), Tensor([4, 8], np.uint8)
    assert (low - high).flat.tolist() == low.subtract(high).flat.tolist() == [-3, -6]
    assert (10 - low).flat.tolist() == [9, 8]
    assert np.array([[[5, 5]]]) - low == Tensor([4, 3])
    with pytest.raises(ValueError, match="do not match"):
        low - Tensor([1, 2, 3])


def test_a_slice_keeps_every_axis_and_is_a_copy():
    tensor = Tensor(np.arange(12).reshape(2, 2, 3))
    assert tensor[:, 1].numpy().tolist() == [[[3, 4, 5]], [[9, 10, 11]]]
    assert tensor[-1, :, ::2].numpy().tolist() == [[[6, 8], [9, 11]]]
    assert tensor[1:] == tensor[1]
    tensor[1:].fill(0)
    assert tensor[1, 0, 0] == 6
    tensor[:, 0, 1:] = [[-1, -2], [-3, -4]]
    assert tensor.flat.tolist() == [0, -1, -2, 3, 4, 5, 6, -3, -4, 9, 10, 11]
    with pytest.raises(IndexError, match="outside an axis of 2"):
        tensor[:, 2]


def test_matmul_goes_channel_by_channel():
    swap = Tensor([[0, 1], [1, 0]])
    stack = Tensor(np.arange(8).reshape(2, 2, 2))
    assert (swap @ stack).numpy().tolist() == [[[2, 3], [0, 1]], [[6, 7], [4, 5]]]
    assert swap.matmul([5, 7]).flat.tolist() == [7, 5]
    assert (Tensor([1, 2]) @ Tensor([3, 4])).flat.tolist() == [11]
