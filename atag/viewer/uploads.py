"""The uploads that the server accepts: a form of images, of a limited size."""

from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from atag.images.formats import Upload
from atag.model.study_files import MAX_IMAGES

MAX_UPLOAD_BYTES = 100 << 20


class _InMemoryParser(MultiPartParser):
    spool_max_size = MAX_UPLOAD_BYTES  # so that no upload reaches the disk


async def read_uploads(request: Request) -> tuple[list[Upload], dict[str, str]]:
    """A form's files, under names that differ, and its other fields."""
    _check_body(request)
    parser = _InMemoryParser(request.headers, request.stream(), max_files=MAX_IMAGES, max_fields=8)
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise HTTPException(400, error.message) from None
    except ValueError:
        raise HTTPException(400, "The form is damaged.") from None
    uploads: list[Upload] = []
    fields = {}
    for field, value in form.multi_items():
        if isinstance(value, str):
            fields[field] = value
            continue
        name = value.filename or "image"
        while any(upload.name == name for upload in uploads):
            name = f"another {name}"
        uploads.append(Upload(name, await value.read()))
    await form.close()
    if not uploads:
        raise HTTPException(400, "The form has no file.")
    return uploads, fields


def _check_body(request: Request) -> None:
    """From the headers alone, before any of it is read."""
    if "content-length" not in request.headers or "transfer-encoding" in request.headers:
        raise HTTPException(411, "State the upload's size in Content-Length.")
    if int(request.headers["content-length"]) > MAX_UPLOAD_BYTES:
        raise HTTPException(413, f"The upload is over the limit of {MAX_UPLOAD_BYTES >> 20} MiB.")
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise HTTPException(415, "Send the images as multipart/form-data, as `curl -F` does.")
