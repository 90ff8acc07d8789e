import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.loops import window_cells

from darkcli import Tensor, col2im, im2col


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@st.composite
def cases(draw):
    kernel, stride, pad, dilation = geometry = draw(
        st.tuples(pairs(1, 3), pairs(1, 3), pairs(0, 3), pairs(1, 2))
    )
    spans = [d * (k - 1) + 1 for k, d in zip(kernel, dilation)]
    area = [max(n - 2 * p, 1) + more for n, p, more in zip(spans, pad, draw(pairs(0, 4)))]
    out = [(n + 2 * p - span) // s + 1 for n, p, span, s in zip(area, pad, spans, stride)]
    x = np.random.default_rng(0).normal(size=(draw(st.integers(1, 3)), *area))
    return x, geometry, out


@given(cases())
def test_both_equal_plain_loops(case):
    x, geometry, out = case
    columns = np.zeros((len(x), *geometry[0], *out))
    probe, image = np.random.default_rng(1).normal(size=columns.shape), np.zeros(x.shape)
    for c, u, v, i, j, row, col in window_cells(x.shape, *geometry, out):
        columns[c, u, v, i, j] = x[c, row, col]
        image[c, row, col] += probe[c, u, v, i, j]
    matrix = (-1, out[0] * out[1])

    np.testing.assert_array_equal(im2col(x, *geometry), columns.reshape(matrix), strict=True)
    np.testing.assert_allclose(col2im(probe.reshape(matrix), x.shape, *geometry), image, atol=1e-12)


@given(cases())
def test_col2im_is_the_adjoint_of_im2col(case):
    x, geometry, _ = case
    columns = im2col(x, *geometry)
    probe = np.random.default_rng(1).normal(size=columns.shape)
    assert np.vdot(x, col2im(probe, x.shape, *geometry)) == pytest.approx(np.vdot(columns, probe))


def test_overlaps_add_onto_a_given_image_and_bytes_do_not_wrap():
    columns = im2col(Tensor(np.full((1, 1, 3), 200, np.uint8)), (1, 2))
    image = Tensor.ones((1, 1, 3))
    col2im(columns, image.shape, (1, 2), add_to=image)
    assert image.flat.tolist() == [201, 401, 201]


def test_columns_never_share_memory_with_the_image():
    x = np.ones((2, 3, 3), np.float32)
    assert not np.shares_memory(im2col(x, 1), x)


@pytest.mark.parametrize(
    "mistake, words",
    [
        (lambda x: im2col(x, 5), "spans 5x5; the padded image is 4x4"),
        (lambda x: im2col(x, 2, stride=0), "stride is one number"),
        (lambda x: im2col(x[None], 2), "an image is CxHxW"),
        (lambda x: col2im(np.zeros((4, 8)), x.shape, 2), "needs 4x9 columns, not 4x8"),
        (lambda x: col2im(np.zeros((4, 9)), x.shape, 2, add_to=x[:, 1:]), "add_to must be"),
    ],
)
def test_mistakes_are_explained(mistake, words):
    with pytest.raises(ValueError, match=words):
        mistake(np.zeros((1, 4, 4)))
