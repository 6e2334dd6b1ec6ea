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


def _setting(default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, **bounds)


class ServerSettings(BaseSettings):
    """The flags of `credband serve`. A keyword overrides its `CREDBAND_HTTP_*` variable."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, defer_build=True
    )

    paths: Annotated[list[Path], NoDecode] = []
    host: str = _setting("127.0.0.1", "The address to listen on.", min_length=1)
    port: int = _setting(8000, "The port to listen on; 0 picks a free one.", ge=0, le=65535)
    workers: int = _setting(1, "How many processes answer.", ge=1)
    default: str | None = _setting(None, "The model for requests that name none.")
    api_key: SecretStr | None = _setting(None, "Ask for it on all but the health checks and pages.")
    cors_origins: Annotated[list[str], NoDecode] = _setting(
        [], "Web origins that may call, between commas."
    )
    access_log: bool = _setting(True, "Log each request.")
    reload_seconds: float = _setting(
        0.25, "Between looks at the model files; 0 for never.", ge=0, le=86_400
    )
    grace_seconds: int = _setting(
        30, "For requests in flight at shutdown, and stalled uploads.", ge=1
    )

    max_body_bytes: int = _setting(50_000_000, "Bytes in a body.", ge=1)
    # Parsed, a value takes far more memory than its text.
    max_values: int = _setting(2_000_000, "Values in a body.", ge=1)
    max_depth: int = _setting(32, "Nesting of JSON.", ge=5, le=128)
    max_rows: int = _setting(20_000, "Rows in a request.", ge=1)
    max_questions: int = _setting(1000, "Levels, quantiles or thresholds, of each.", ge=1)
    max_numbers: int = _setting(2_000_000, "Numbers in a reply.", ge=1)
    max_explained: int = _setting(1000, "Values to explain in a request: rows x features.", ge=1)
    max_contrasts: int = _setting(2000, "Pairs to contrast in a request.", ge=1)
    max_inverted: int = _setting(100, "Rows to invert in a request.", ge=1)
    max_search_seconds: float = _setting(50, "Seconds that a search may run.", gt=0)
    max_queue: int = _setting(128, "Batches waiting, in each worker.", ge=0)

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
