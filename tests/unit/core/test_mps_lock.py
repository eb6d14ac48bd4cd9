from torch.overrides import has_torch_function

from vizaug.core import devices, mps_lock


def test_hold_lock_suspends_the_per_call_locking_and_restores_it(monkeypatch):
    monkeypatch.setattr(devices, "available", lambda: {"mps": "Apple GPU (MPS)"})

    def observe(label):
        return label, has_torch_function((1,)), mps_lock.LOCK._is_owned()

    with mps_lock.lock_each_call():
        assert mps_lock.hold_lock(observe)(label="held") == ("held", False, True)
        assert observe("after") == ("after", True, False)
    assert mps_lock.hold_lock(observe)("no mode") == ("no mode", False, True)
