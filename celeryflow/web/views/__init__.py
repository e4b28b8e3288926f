"""The API's responses, as JSON data. These functions read the database, so they run in a thread pool."""

from typing import Annotated, Any

from pydantic import Field

type JsonObject = dict[str, Any]
type Offset = Annotated[int, Field(ge=0, lt=1 << 31)]  # the index of a page's first item
