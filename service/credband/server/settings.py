"""How the service is configured."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from credband.errors import InputError

# Not plain CREDBAND_: Kubernetes sets CREDBAND_PORT to a URL for a service of that name.
PREFIX = "CREDBAND_HTTP_"


class ServerSettings(BaseSettings):
    """A keyword overrides its `CREDBAND_HTTP_*` environment variable."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    paths: Annotated[list[Path], NoDecode] = []
    """Model files, or folders of them. With none, the packaged models are served."""
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8000, ge=0, le=65535)
    """0 picks a free port."""
    workers: int = Field(default=1, ge=1)
    default: str | None = None
    """The model for requests that name none. A lone model is the default anyway."""

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise InputError(
                f"The setting {name} ({PREFIX}{name.upper()}) cannot be {first['input']!r}. "
                f"{first['msg']}."
            ) from None

    @field_validator("paths", mode="before")
    @classmethod
    def _split_like_path(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [part for part in value.split(os.pathsep) if part]
        return value
