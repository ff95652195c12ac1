"""The kinds of file that hosts are given: how each is compared, rendered and removed."""
