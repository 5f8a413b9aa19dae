"""Reading sources into the workspace.

`listing` finds a source's files, `reading` its format and labels, and `finding` and `pairing` each
label's image. `splits`, `classes` and `boxes` make them the dataset's. `storing` writes what `identity`
finds new, and the `ledger` keeps what is left out.
"""

from rsar_builder.ingest.register import add_source
from rsar_builder.ingest.stage import ingest, ingest_path
from rsar_builder.ingest.summary import Ingested

__all__ = ["Ingested", "add_source", "ingest", "ingest_path"]
