"""Keeping the user's folders out of the messages and settings that a release quotes."""

import re
from collections.abc import Callable

from rsar_builder.workspace import Workspace

# The folders of an absolute path, POSIX or Windows, where a word starts.
_FOLDERS = re.compile(r"""(?<![^\s'"(=])(?:[A-Za-z]:|~)?[\\/]+(?:[^\\/\s'"][^\\/\n'"]*[\\/]+)+""")


def path_remover(workspace: Workspace) -> Callable[[str], str]:
    """A function that leaves only the file's name of each absolute path in a text."""
    # The workspace's own path goes first, whatever characters it holds.
    root = f"{workspace.root}"
    return lambda text: _FOLDERS.sub("", text.replace(root, "/workspace"))
