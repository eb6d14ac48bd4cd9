"""Fixtures that any test may ask for."""

from collections.abc import Iterator

import pytest
import torch

pytest.register_assert_rewrite("support", "catalogue")
# The tests' pictures are small, and threads that wait for a busy core cost more than they save.
torch.set_num_threads(1)


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(params=["compiled", "together"])
def strategy(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> str:
    """Runs a test in the CPU backend, and again in the torch backend as it runs on a GPU."""
    if request.param == "together":
        from support import work_as_a_gpu  # only after its asserts are set to be rewritten

        work_as_a_gpu(monkeypatch)
    return request.param


@pytest.fixture
def own_registry(monkeypatch: pytest.MonkeyPatch) -> None:
    """Forgets what a test declares. The built-in transforms load lazily, and must not be among that."""
    import vizaug.transforms  # noqa: F401
    from vizaug.pipeline import registry

    monkeypatch.setattr(registry, "_registry", dict(registry._registry))


@pytest.fixture
def restore_threads() -> Iterator[None]:
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)
