"""The bank file: a zip of plain .npy arrays and one JSON document. Nothing in it is a pickle."""

import dataclasses
import hashlib
import io
import tokenize
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import orjson

from ultracat.errors import UserError
from ultracat.files.archives import ZIP_ERRORS, check_unpacked
from ultracat.files.text import write_atomically
from ultracat.irt.bank import About, Bank, Curves, Factors, Mixture

FORMAT = 1
MAX_BYTES = 2**30
_PARTS: dict[str, Any] = {"curves": Curves, "factors": Factors, "clusters": Mixture}
# These arrays are the bulk of the file, and are known to two or three digits at best.
_HALF_PRECISION = ("factors.loadings", "factors.noise", "factors.abilities", "item_means")


def write_bank(bank: Bank, path: Path) -> None:
    arrays: dict[str, Any] = {"item_means": bank.item_means, "taker_scores": bank.taker_scores}
    for part in _PARTS:
        arrays |= {f"{part}.{name}": values for name, values in vars(getattr(bank, part)).items()}
    arrays = {name: v.astype(np.float16 if name in _HALF_PRECISION else np.float32) for name, v in arrays.items()}
    for name in ("hashes", "text_hashes"):
        if (hashes := getattr(bank, name)) is not None:
            arrays[name] = hashes
    lists = {"ids": bank.ids, "concepts": bank.concepts, "takers": bank.takers}
    document = orjson.dumps({"format": FORMAT, "about": dataclasses.asdict(bank.about), **lists})
    content = io.BytesIO()
    np.savez_compressed(content, document=np.frombuffer(document, np.uint8), **arrays)
    write_atomically(path, content.getvalue())


def read_bank(path: str | Path) -> Bank:
    """Read a bank that `calibrate` wrote."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_BYTES:
            raise UserError(f"{path} unpacks to over 1 GiB, the limit for a bank")
        check_unpacked(Path(path), size)
        with np.load(path, allow_pickle=False) as arrays:
            document = orjson.loads(arrays["document"].tobytes())
            if document["format"] > FORMAT:
                raise UserError(f"{path} has format {document['format']}, which needs a newer UltraCAT")
            return _bank(document, arrays)
    except OSError as error:
        raise UserError(f"cannot read the bank {path}: {error.strerror or error}") from None
    except (*ZIP_ERRORS, tokenize.TokenError, SyntaxError, LookupError, TypeError, AttributeError, MemoryError):
        raise UserError(f"{path} is not a bank, or is damaged. `ultracat calibrate` writes one.") from None


def bank_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _bank(document: dict[str, Any], arrays: Any) -> Bank:
    parts = {
        part: kind(*(arrays[f"{part}.{field.name}"].astype(float) for field in dataclasses.fields(kind)))
        for part, kind in _PARTS.items()
    }
    bank = Bank(
        about=msgspec.convert(document["about"], About),
        ids=document["ids"],
        hashes=arrays.get("hashes"),
        text_hashes=arrays.get("text_hashes"),
        concepts=[tuple(concepts) for concepts in document["concepts"]],
        item_means=arrays["item_means"].astype(float),
        takers=document["takers"],
        taker_scores=arrays["taker_scores"].astype(float),
        **parts,
    )
    by_item = [*vars(bank.curves).values(), bank.factors.loadings, bank.factors.noise, bank.item_means, bank.concepts]
    if {len(one) for one in (*by_item, bank.hashes, bank.text_hashes) if one is not None} != {len(bank.ids)}:
        raise ValueError
    return bank
