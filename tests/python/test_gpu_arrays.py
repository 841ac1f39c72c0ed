"""Exchange with PyTorch and CuPy on the GPU."""

import numpy as np
import pytest

import wiremill

pytestmark = pytest.mark.parametrize("device", ["gpu"], indirect=True)


@pytest.fixture
def torch(device):
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(device):
    return pytest.importorskip("cupy")


def test_flows_reach_both_libraries_in_the_same_gpu_memory(sample, torch, cupy):
    made = wiremill.matrix(wiremill.FlowReader(sample, device="gpu"))
    tensor, array = torch.from_dlpack(made), cupy.from_dlpack(made)
    del made
    assert tensor.is_cuda
    assert tensor.data_ptr() == array.data.ptr
    np.testing.assert_array_equal(tensor.cpu(), np.asarray(wiremill.matrix(wiremill.flows(sample))))


def test_an_array_that_fits_is_used_where_it_lies(torch, cupy):
    tensor, array = torch.rand(9, 4, device="cuda"), cupy.ones((9, 4), "float32")
    assert torch.from_dlpack(wiremill.matrix(tensor)).data_ptr() == tensor.data_ptr()
    assert cupy.from_dlpack(wiremill.matrix(array, device="gpu")).data.ptr == array.data.ptr


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float64", "bool"])
def test_strided_arrays_are_converted_on_the_gpu(cupy, dtype):
    whole = cupy.asarray(np.random.default_rng(1).integers(0, 100, (1000, 77)).astype(dtype))
    for array in (whole, whole.T, whole[::-3, 5::2]):
        made = wiremill.matrix(array)
        assert made.device == "gpu"
        assert (cupy.from_dlpack(made) == array.astype("float32")).all()


@pytest.mark.parametrize("to", ["auto", "cpu"])
def test_work_on_pytorchs_current_stream_is_waited_for(torch, to):
    tensor = torch.zeros(1000, 8, dtype=torch.int32, device="cuda")
    wiremill.matrix(tensor.fill_(0), device=to)  # Loading a kernel would itself wait for the GPU.
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)
        made = wiremill.matrix(tensor.fill_(7), device=to)
    assert (np.asarray(made) == 7).all()


def test_work_on_cupys_current_stream_is_waited_for(cupy):
    late = cupy.ElementwiseKernel(
        "int32 value", "int32 out", "for (auto t = clock64(); clock64() - t < 500000000;); out = value"
    )
    array = late(0, cupy.empty((32, 4), "int32"))
    wiremill.matrix(array)
    with cupy.cuda.Stream(non_blocking=True):
        made = wiremill.matrix(late(7, array))
    assert (np.asarray(made) == 7).all()


def test_a_result_is_not_reused_while_a_kernel_still_reads_it(torch):
    ones, twos = (torch.full((1000, 8), n, device="cuda") for n in (1, 2))
    tensor = torch.from_dlpack(wiremill.matrix(ones))
    tensor.sum()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)
        total = tensor.sum()
    del tensor
    wiremill.matrix(twos)
    torch.cuda.synchronize()
    assert total == 8000


def test_host_tensors_pinned_or_not(torch):
    for tensor in (torch.arange(6).reshape(3, 2), torch.arange(6).reshape(3, 2).pin_memory()):
        made = wiremill.matrix(tensor, dtype=torch.float64)
        assert torch.equal(torch.from_dlpack(made), tensor.double())


@pytest.mark.parametrize("on", ["auto", "cpu"])
def test_text_is_searched_where_it_lies_once_its_stream_is_done(torch, cupy, on):
    matcher = wiremill.Matcher([b"\7" * 9], device=on)
    tensor = torch.zeros(1000, dtype=torch.uint8, device="cuda")
    assert matcher.find(tensor.fill_(0)).num_rows == 0
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)
        assert matcher.count(tensor.fill_(7)[3:]).to_pylist() == [989]
    assert matcher.find(cupy.full(10, 7, "uint8"))["offset"].to_pylist() == [0, 1]


def test_quantiles_of_gpu_arrays_equal_those_of_their_copies(torch, cupy):
    values = np.random.default_rng(1).lognormal(3, 2, (300_000, 3))
    q = [0.01, 0.5, 0.999]
    tensor = torch.from_numpy(values).cuda()
    for array, copy in [
        (tensor.float(), values.astype(np.float32)),
        (tensor[:, 1], values[:, 1]),
        (cupy.asarray(values).astype(np.int32)[::-1, 0], values[:, 0].astype(np.int32)),
    ]:
        assert wiremill.quantile(array, q) == wiremill.quantile(copy, q, device="cpu")
        assert wiremill.QuantileSketch().update(array) == wiremill.QuantileSketch(device="cpu").update(copy)


def test_kmeans_takes_gpu_arrays(torch, cupy):
    pytest.importorskip("sklearn")
    values = np.random.default_rng(1).normal(size=(20_000, 6)).astype(np.float32)
    weights = np.arange(20_000) % 3
    expected = wiremill.KMeans(5, random_state=1, device="cpu").fit(values, sample_weight=weights)
    for array in (torch.from_numpy(values).cuda(), cupy.asfortranarray(cupy.asarray(values))):
        found = wiremill.KMeans(5, random_state=1).fit(array, sample_weight=cupy.asarray(weights))
        assert found.inertia_ == expected.inertia_
        np.testing.assert_array_equal(found.predict(array), expected.labels_)
        np.testing.assert_array_equal(found.transform(array), expected.transform(values))
