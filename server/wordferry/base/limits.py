"""The sizes that every front and the commands agree on."""

MAX_REQUEST_BYTES = 4 << 20
MAX_FILE_BYTES = 32 << 20
MAX_FILE_REQUEST_BYTES = MAX_FILE_BYTES + MAX_REQUEST_BYTES  # with an earlier translation, too
