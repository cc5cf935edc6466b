"""The typed content of `run.json` and `result.json`."""

from typing import Any

import pydantic

from gnnkg.config.settings import Settings, compute_hash
from gnnkg.storage.datasets import DatasetType
from gnnkg.storage.migrations import ADDED_SETTINGS


class DataRecord(pydantic.BaseModel):
    source: str
    fingerprint: str
    type: DatasetType


class _RequiredSettings(pydantic.BaseModel):
    model: str
    recipe: str
    seed: pydantic.NonNegativeInt
    loss: str | None


class RunManifest(pydantic.BaseModel):
    """Everything but the data that is needed to rebuild or resume a run."""

    settings: Settings
    data: DataRecord
    environment: dict[str, Any]

    @pydantic.field_validator("settings")
    @classmethod
    def _validate_settings(cls, settings: Settings) -> Settings:
        _RequiredSettings.model_validate(settings, strict=True)
        return settings

    def compute_identity_hash(self) -> str:
        """Return the hash that ties a file of weights to its run."""
        return compute_hash(get_identity_fields(self.settings, self.data.fingerprint))


class RunResult(pydantic.BaseModel, extra="allow"):
    valid: dict[str, Any] | None
    test: dict[str, Any] | None


def get_identity_fields(settings: Settings, fingerprint: str) -> dict[str, Any]:
    """Return what determines a run's result. The reader's settings matter only through `fingerprint`."""

    def affects_result(key: str) -> bool:
        has_original_value = key in ADDED_SETTINGS and settings[key] == ADDED_SETTINGS[key]
        return not (key.startswith("data.") or key == "recipe" or has_original_value)

    return {"data": fingerprint} | {key: value for key, value in settings.items() if affects_result(key)}
