"""One module for each layout. Its `read` gives a listing, or None for a folder that is not its."""

from earwire.data.readers import folders, speech_commands, table

# The first to answer wins, so a user's own table comes first and the loosest layout last.
READERS = (table.read, speech_commands.read, folders.read)
