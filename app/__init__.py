"""The server and the command. They hold no mathematics and no SQL."""
