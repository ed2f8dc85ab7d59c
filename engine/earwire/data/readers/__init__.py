"""One module for each layout. Its `read` gives a listing, or None for a folder that is not its."""

from earwire.data.readers import (
    articulation_index,
    asvspoof,
    blimp,
    emodb,
    folders,
    hillenbrand,
    iemocap,
    pararel,
    prompt_table,
    ravdess,
    speech_commands,
    table,
    textgrids,
)

# The first to answer wins, so a user's own annotations come first and the loosest layout last.
READERS = (
    table.read,
    textgrids.read,
    asvspoof.read,
    iemocap.read,
    speech_commands.read,
    articulation_index.read,
    emodb.read,
    hillenbrand.read,
    ravdess.read,
    folders.read,
)
# For a folder with no audio.
TEXT_READERS = (prompt_table.read, blimp.read, pararel.read)
