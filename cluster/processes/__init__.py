"""Starting and ending processes, which each system does in its own way.

`posix` and `windows` offer the same. A ``Launcher`` starts a ``Family``: a child and all that it
goes on to start, none of which outlives the launcher's process. ``poll`` gives the child's exit
status, ``kill`` begins to end them all, and ``wait`` returns when they have ended.
"""
