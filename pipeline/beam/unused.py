"""Sparing a local run the optional packages that Beam and pyarrow import wherever they are installed."""

import sys

# These are slow to import.
# prebake reads and writes through fsspec, and never through Beam's connectors.
_UNUSED = frozenset(
    {
        "apache_beam.io.aws.s3filesystem",
        "apache_beam.io.azure.blobstoragefilesystem",
        "apache_beam.io.gcp.bigquery",
        "apache_beam.io.gcp.gcsfilesystem",
        "apache_beam.io.hadoopfilesystem",
        "apitools",
        "bson",
        "dill",
        "google.cloud.dataflow",
        "pandas",
    }
)


class _AsIfNotInstalled:
    def find_spec(self, name: str, *_: object) -> None:
        if name in _UNUSED:
            raise ModuleNotFoundError(f"a local run does without {name}", name=name)


def hide_unused_packages() -> None:
    """It is never undone, so it is only for a process that does nothing else afterwards."""
    sys.meta_path.insert(0, _AsIfNotInstalled())
