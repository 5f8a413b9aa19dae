"""Writing `croissant.json`: MLCommons Croissant 1.0 metadata over a release's images and tables."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from rsar_builder.formats.contents import Contents, Files
from rsar_builder.formats.manifest import IMAGES_TABLE, OBJECTS_TABLE, Manifest
from rsar_builder.formats.parquet import IMAGE_COLUMNS, OBJECT_COLUMNS

_TERMS = (
    "citeAs column equivalentProperty extract field fileObject fileProperty fileSet format includes "
    "isLiveDataset jsonPath key md5 parentField path recordSet references regex repeated replace "
    "samplingRate separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_DATA_TYPES = {
    pa.string(): "sc:Text",
    pa.int64(): "sc:Integer",
    pa.float64(): "sc:Float",
    pa.bool_(): "sc:Boolean",
}
_MEDIA_TYPES = {".jpg": "image/jpeg", ".png": "image/png", ".bmp": "image/bmp", ".tif": "image/tiff"}
_IMAGE_FILES = "image-files"
_PIXELS = {
    "@type": "cr:RecordSet",
    "@id": "pixels",
    "name": "pixels",
    "field": [
        {
            "@type": "cr:Field",
            "@id": f"pixels/{name}",
            "name": name,
            "dataType": kind,
            "source": {"fileSet": {"@id": _IMAGE_FILES}, "extract": {"fileProperty": part}},
        }
        for name, kind, part in (("file", "sc:Text", "fullpath"), ("image", "sc:ImageObject", "content"))
    ],
}


def croissant_files(contents: Contents, manifest: Manifest, checksums: Mapping[str, str]) -> Files:
    tables = [
        {
            "@type": "cr:FileObject",
            "@id": table,
            "name": table,
            "contentUrl": table,
            "encodingFormat": "application/x-parquet",
            "sha256": checksums[table],
        }
        for table in (IMAGES_TABLE, OBJECTS_TABLE)
    ]
    suffixes = sorted({image.suffix for image in contents.images})
    pictures = {
        "@type": "cr:FileSet",
        "@id": _IMAGE_FILES,
        "name": _IMAGE_FILES,
        "encodingFormat": [_MEDIA_TYPES[suffix] for suffix in suffixes],
        "includes": [f"*/images/*{suffix}" for suffix in suffixes],
    }
    licences = [manifest.licence, *(source.licence for source in manifest.sources)]
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": manifest.name,
        "description": manifest.description or "Images with rotated boxes, made with RSAR Builder.",
        "version": manifest.version,
        "license": list(dict.fromkeys(filter(None, licences))),
        "citeAs": manifest.citation,
        "url": manifest.url,
        "distribution": [*tables, pictures],
        "recordSet": [
            _record_set("images", IMAGES_TABLE, IMAGE_COLUMNS),
            _record_set("objects", OBJECTS_TABLE, OBJECT_COLUMNS),
            _PIXELS,
        ],
    }
    yield (
        "croissant.json",
        to_json({key: value for key, value in document.items() if value}, indent=1) + b"\n",
    )


def _record_set(name: str, table: str, columns: dict[str, Any]) -> dict[str, object]:
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{name}/{column}",
            "name": column,
            "description": description,
            "dataType": _DATA_TYPES[kind],
            "source": {"fileObject": {"@id": table}, "extract": {"column": column}},
        }
        for column, (kind, description) in columns.items()
    ]
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "field": fields}
