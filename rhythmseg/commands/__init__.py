"""One file for each command. `add_arguments` declares its options, and `run` calls the code that does the work.

A command imports what it needs only when it runs, so that `--help` is quick.
"""
