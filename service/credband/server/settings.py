"""How the service is configured."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, SecretStr, ValidationError, field_validator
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
    api_key: SecretStr | None = None
    cors_origins: Annotated[list[str], NoDecode] = []
    access_log: bool = True
    reload_seconds: float = Field(default=0.25, ge=0, le=86_400)
    """Between looks at the model files. 0 never looks again."""
    grace_seconds: int = Field(default=30, ge=1)
    """How long requests in flight may take after SIGTERM, and an upload may stall."""

    max_body_bytes: int = Field(default=50_000_000, ge=1)
    max_values: int = Field(default=2_000_000, ge=1)
    """In a body of JSON or CSV. Parsed, a value takes far more memory than its text."""
    max_depth: int = Field(default=32, ge=5, le=128)
    max_rows: int = Field(default=20_000, ge=1)
    max_questions: int = Field(default=1000, ge=1)
    """Of each kind: levels, quantiles and thresholds."""
    max_numbers: int = Field(default=2_000_000, ge=1)
    """In a reply: the rows times the numbers that each gets."""
    max_queue: int = Field(default=128, ge=0)
    """Batches that may wait for a thread, in each worker."""

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            shown = "that" if name == "api_key" else repr(first["input"])
            raise InputError(
                f"The setting {name} ({PREFIX}{name.upper()}) cannot be {shown}. "
                f"{first['msg'].removeprefix('Value error, ')}."
            ) from None

    @field_validator("paths", mode="before")
    @classmethod
    def _split_like_path(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [part for part in value.split(os.pathsep) if part]
        return value

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_origins(cls, value: Any) -> Any:
        text = value if isinstance(value, str) else ",".join(value)
        origins = [origin.rstrip("/") for origin in text.replace(",", " ").split()]
        if not all(re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/*]+", origin) for origin in origins):
            raise ValueError("An origin is * or has the form https://example.com")
        return origins

    @field_validator("api_key")
    @classmethod
    def _fit_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        text = key.get_secret_value().strip()  # a secret's file tends to end in a newline
        if not (text and text.isascii() and text.isprintable()):
            raise ValueError("A key is one or more printable ASCII characters")
        return SecretStr(text)
