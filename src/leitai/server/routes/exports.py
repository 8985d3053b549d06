"""Routes that download an arena's votes, battles and preference pairs."""

from itertools import chain
from typing import Annotated, Any, Final

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from leitai.analytics.exports.kinds import ExportKind, iter_export_batches
from leitai.core.validation import BoundedName
from leitai.formats.writers import MEDIA_TYPES, OutputFormat, stream_batches
from leitai.server.dependencies import AdminDep, AppStateDep

router = APIRouter(tags=["exports"])

_FILE_RESPONSE_SPEC: Final[dict[str, Any]] = {
    "content": {media_type.partition(";")[0]: {} for media_type in MEDIA_TYPES.values()}
}


@router.get(
    "/export/{kind}", response_class=StreamingResponse, responses={200: _FILE_RESPONSE_SPEC}
)
def export(
    app_state: AppStateDep,
    admin: AdminDep,
    kind: ExportKind,
    format_: Annotated[OutputFormat, Query(alias="format")] = "jsonl",
    judge: BoundedName | None = None,
    plain: bool = False,
) -> StreamingResponse:
    """Download the file that `leitai export` writes. `judge` and `plain` apply to preferences."""
    batches = iter_export_batches(
        app_state.datastore, admin.arena.name, kind, format_, judge, plain
    )
    chunks = stream_batches(batches, format_)
    # Produced before the status is sent, so that an invalid request gets a problem document.
    first_chunk = next(chunks)
    headers = {
        "content-disposition": f'attachment; filename="{kind}.{format_}"',
        "cache-control": "no-store",
    }
    return StreamingResponse(chain([first_chunk], chunks), 200, headers, MEDIA_TYPES[format_])
