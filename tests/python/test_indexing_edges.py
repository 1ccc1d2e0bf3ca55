"""What the indexing operators do where ONNX is silent, or where random calls seldom go."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opkiln
from opkiln import ops

NAN, INF, TINY = np.nan, np.inf, 1e-42


@pytest.fixture(scope="module", params=["cpu", "webgpu", "reference"])
def where(request):
    return {"device": opkiln.Device(request.param)}


def test_top_k_takes_nan_as_the_largest_and_the_zeros_as_equal(where):
    x = np.float32([0.0, NAN, -TINY, INF, -0.0, TINY, -NAN])
    assert_array_equal(ops.TopK(x, np.array([7]), **where)[1], [1, 6, 3, 5, 0, 4, 2])
    assert_array_equal(ops.TopK(x, np.array([7]), largest=0, **where)[1], [2, 0, 4, 5, 3, 1, 6])


def test_unique_joins_nans_and_zeros_but_not_subnormals(where):
    _, firsts, _, counts = ops.Unique(np.float32([NAN, -0.0, TINY, 0.0, -NAN, 2 * TINY]), **where)
    assert_array_equal([firsts, counts], [[1, 2, 5, 0], [2, 1, 1, 2]])


def test_non_zero_counts_subnormals_and_nan(where):
    assert_array_equal(ops.NonZero(np.float32([-0.0, TINY, 0, NAN]), **where), [[1, 3]])
    assert ops.NonZero(np.array(1, np.float32), **where).shape == (0, 1)


def test_resize_rounds_integers_and_keeps_a_nan_to_its_neighbours(where):
    linear = {"mode": "linear", "coordinate_transformation_mode": "align_corners", **where}
    assert_array_equal(ops.Resize(np.uint8([0, 10]), None, None, np.array([4]), **linear), [0, 3, 7, 10])
    assert_array_equal(ops.Resize(np.float32([1, 3, NAN]), None, None, np.array([5]), **linear), [1, 2, 3, NAN, NAN])


def test_resize_computes_sizes_in_float32(where):
    assert ops.Resize(np.zeros(10, np.float32), None, np.float32([0.7]), **where).shape == (7,)


def test_resize_from_before_the_modes(where):
    x = np.arange(5, dtype=np.float32)
    assert_array_equal(ops.Resize(x, np.float32([0.75]), opset=10, **where), [0, 2, 3])
    for_nn = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor", "opset": 11}
    assert_array_equal(ops.Resize(x, x[:0], x[:0], np.array([2]), **for_nn, **where), [1, 3])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample_pads_with_zeros_however_far_out(where, mode):
    grid = np.float32([[[[9, 0], [0, -1e30], [INF, -INF]]]])
    assert_array_equal(
        ops.GridSample(np.full((1, 1, 2, 2), INF, np.float32), grid, mode=mode, **where), [[[[0, 0, 0]]]]
    )


def test_cubic_grid_sample_in_three_dimensions_passes_through_the_elements(where):
    x = np.arange(27, dtype=np.float32).reshape(1, 1, 3, 3, 3)
    grid = np.float32([1, 0, -1]).reshape(1, 1, 1, 1, 3)
    assert ops.GridSample(x, grid, mode="cubic", align_corners=1, **where).item() == 5


def test_scatter_nd_with_empty_tuples_replaces_everything(where):
    updates = np.float32([[1, 2], [3, 4]])
    assert_array_equal(ops.ScatterND(np.zeros(2, np.float32), np.zeros((2, 0), np.int64), updates, **where), [3, 4])
