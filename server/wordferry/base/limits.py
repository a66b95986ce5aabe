"""The sizes that every front and the commands agree on."""

MAX_REQUEST_BYTES = 4 << 20
MAX_FILE_BYTES = 32 << 20
MAX_FILE_REQUEST_BYTES = MAX_FILE_BYTES + MAX_REQUEST_BYTES  # with an earlier translation, too

# A file's memory grows with these, and hardly with its bytes.
MAX_FILE_PARTS = 500_000  # lines, and signs that open an element or a value
MAX_FILE_TEXTS = 100_000
MAX_FILE_CHARACTERS = 8 << 20  # of those texts

# Of a translation memory. Its files travel gzipped, and may have MAX_FILE_BYTES together then.
MAX_TM_PAIRS = 500_000
MAX_TM_CHARACTERS = 100_000_000
MAX_TM_TEXT = 100_000  # characters, on one side of a pair
MAX_TM_BYTES = 512 << 20  # of one file
