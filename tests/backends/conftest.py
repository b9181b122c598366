from types import SimpleNamespace

import pynvml
import pytest


@pytest.fixture
def driver(monkeypatch):
    """Gives NVML's functions made-up cards. A card is a UUID, or a dict with more about it."""

    def fail(code):
        raise pynvml.NVMLError(code)

    def install(cards, **errors):
        if cards is None:
            errors = {"Init": pynvml.NVML_ERROR_LIBRARY_NOT_FOUND}
        cards = [{"uuid": card} if isinstance(card, str) else card for card in cards or []]

        def instance(card, index):
            uuids = card.get("instances", [])[index:]
            return {"uuid": uuids[0]} if uuids else fail(pynvml.NVML_ERROR_NOT_FOUND)

        functions = {
            "Init": lambda: None,
            "Shutdown": lambda: None,
            "DeviceGetCount": lambda: len(cards),
            "DeviceGetHandleByIndex": cards.__getitem__,
            "DeviceGetUUID": lambda card: card["uuid"],
            "DeviceGetComputeRunningProcesses": lambda card: [
                SimpleNamespace(pid=pid) for pid in card.get("pids", [])
            ],
            "DeviceGetMemoryInfo": lambda card: SimpleNamespace(used=card.get("used", 1), total=24),
            "DeviceGetMaxMigDeviceCount": lambda card: 7,
            "DeviceGetMigDeviceHandleByIndex": instance,
        }
        functions |= {name: lambda *_, code=code: fail(code) for name, code in errors.items()}
        for name, function in functions.items():
            monkeypatch.setattr(pynvml, f"nvml{name}", function)

    for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    return install
