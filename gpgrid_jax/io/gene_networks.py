"""Gene networks: edge lists, SIF, STRING, BioGRID, and gene sets as GMT."""

import gzip
import zlib
from collections.abc import Iterable
from csv import QUOTE_NONE
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpgrid_jax.errors import InputError, require
from gpgrid_jax.io.cells import Cells
from gpgrid_jax.io.labels import is_cls
from gpgrid_jax.io.numbers import is_missing, is_number
from gpgrid_jax.io.tables import Sheet, Table, read_sheet
from gpgrid_jax.networks.graph import MAX_LINKS, gene_keys

# STRING's "medium confidence", out of 1,000.
MIN_SCORE = 400.0
_BIOGRID_NAMES = ("Official Symbol", "Entrez Gene", "Systematic Name")
_ENDS = [
    *((f"{kind} Interactor A", f"{kind} Interactor B") for kind in _BIOGRID_NAMES),
    ("Official Symbol A", "Official Symbol B"),
    ("preferredName_A", "preferredName_B"),
    ("source", "target"),
    ("from", "to"),
    *((f"{end}{a}", f"{end}{b}") for end in ("protein", "node", "gene", "symbol") for a, b in ("12", "AB")),
]
_ORGANISMS = [(f"Organism {kind}Interactor A", f"Organism {kind}Interactor B") for kind in ("ID ", "")]
_SCORE = "combined_score"
_DOWNLOADS = {b"protein1 protein2 ": " ", b"#BioGRID Interaction ID\t": "\t"}


class Network(NamedTuple):
    """As `gg.networks.smooth` takes them. A file holds one of the two."""

    edges: pd.DataFrame | None
    pathways: dict[str, list[str]]

    def genes(self) -> np.ndarray:
        ends = [] if self.edges is None else [self.edges.source, self.edges.target]
        return np.concatenate([[], *ends, *self.pathways.values()], dtype=object)


class Naming:
    """Turns a file's gene names into the ones to compare, through a table of aliases if there is one."""

    def __init__(self, aliases: pd.Series | None = None) -> None:
        pairs = () if aliases is None else zip(gene_keys(aliases.index), aliases, strict=True)
        self.aliases = dict(reversed([pair for pair in pairs if pair[0] is not None]))  # the first one counts

    def __call__(self, names: Iterable[str]) -> list[str]:
        names = list(names)
        return list(map(self.aliases.get, gene_keys(names), names, strict=True)) if self.aliases else names


def read_networks(
    paths: Iterable[Path],
    genes: Iterable[str] = (),
    naming: Naming | None = None,
    min_score: float = MIN_SCORE,
) -> Network:
    """The union of some files' networks, each with its weights scaled to a largest of one.

    Args:
        paths: GMT and SIF files are known by their suffixes, the rest by their content.
        genes: Where a file has several kinds of name or several organisms, the best match to these is read.
        naming: Renames the files' genes.
        min_score: STRING links below this combined score, out of 1,000, are left out.
    """
    wanted, naming = set(gene_keys(list(genes))) - {None}, naming or Naming()
    parts = [_read(path, wanted, naming, min_score) for path in paths]
    edges = [part.edges for part in parts if part.edges is not None]
    sets: dict[str, list[str]] = {}
    for name, members in (item for part in parts for item in part.pathways.items()):
        sets[name] = list(dict.fromkeys(sets.get(name, []) + members))
    return Network(pd.concat(edges, ignore_index=True) if edges else None, sets)


def _read(path: Path, wanted: set[str], naming: Naming, min_score: float) -> Network:
    table = _download(path, min_score)
    if table is None:
        sheet, suffixes = read_sheet(path), path.name.lower().split(".")[1:]
        _refuse_other_files(sheet)
        if "gmt" in suffixes or any(cell.startswith("http") for cell in sheet.cells[0, 1:2].tolist()):
            return Network(None, _gene_sets(sheet, naming))
        table = _interactions(sheet) if "sif" in suffixes else _edge_table(sheet)
    return Network(_edges(table, wanted, naming, min_score), {})


def _refuse_other_files(sheet: Sheet) -> None:
    require(not is_cls(sheet), f"{sheet.path}: is a CLS file of sample labels, not a network")
    expression = sheet.cells[0, 0].lower().startswith(("#1.", "!series_"))
    require(not expression, f"{sheet.path}: is an expression table, not a network")
    require(sheet.cells.width > 1, f"{sheet.path}: has one column, but a network needs pairs of genes")


def _in_chunks(cells: Cells) -> Iterable[list[str]]:
    return (row for start in range(0, len(cells), 500) for row in cells[start : start + 500].tolist())


def _gene_sets(sheet: Sheet, naming: Naming) -> dict[str, list[str]]:
    sets: dict[str, list[str]] = {}
    for row in _in_chunks(sheet.cells):
        members = [gene for gene in row[2:] if gene.strip()]
        if members and not row[0].startswith("#"):
            sets.setdefault(row[0], []).extend(naming(members))
    require(sets, f"{sheet.path}: has no gene sets: each line needs a name, a description and the genes")
    return sets


def _interactions(sheet: Sheet) -> Table:
    """A SIF line is a gene, a kind of relation, and any number of partners."""
    rows, partners = np.nonzero(sheet.cells[:, 2:] != "")
    require(len(rows), f"{sheet.path}: has no links: each line needs a gene, a relation and a partner")
    pairs = np.column_stack([sheet.cells[rows, 0], sheet.cells[rows, partners + 2]])
    return Table(sheet.path, ["source", "target"], Cells.of(pairs), sheet.lines[rows])


def _edge_table(sheet: Sheet) -> Table:
    """The first row is a header if it has known names, or a word above numbers. Any other is harmless."""
    first = sheet.first_row()
    while first + 1 < len(sheet.cells) and sheet.cells[first + 1, 0].startswith("#"):
        first += 1
    if first and sheet.cells[first - 1, 0] == "" and (sheet.cells[first - 1, 1:3] != "").all():
        first -= 1  # pandas and R leave the corner above their row numbers empty
    top = Table(sheet.path, sheet.cells[first].tolist(), sheet.cells, sheet.lines)
    above_numbers = any(
        is_number(below) and not is_number(cell) and (column > 1 or not cell)
        for column, (cell, below) in enumerate(zip(top.names, sheet.cells[-1].tolist(), strict=True))
    )
    headed = above_numbers or _pairs(top, _ENDS) or top.names[0].startswith("#")
    return sheet.table(first) if headed else sheet.table(None, first)


def _pairs(table: Table, choices: list[tuple[str, str]]) -> list[list[int]]:
    found = [[column for name in pair if (column := table.find(name)) is not None] for pair in choices]
    return [pair for pair in found if len(pair) == 2]


def _edges(table: Table, wanted: set[str], naming: Naming, min_score: float) -> pd.DataFrame:
    choices = []
    for columns in _pairs(table, _ENDS) or _unnamed_pairs(table):
        source, target = (naming(table.text(column).tolist()) for column in columns)
        edges = pd.DataFrame({"source": source, "target": target}, dtype=object)
        inside = np.all([pd.Index(gene_keys(edges[end]), dtype=object).isin(wanted) for end in edges], axis=0)
        choices.append((edges, inside))
    edges, inside = max(choices, key=lambda choice: choice[1].sum())
    kept = (edges != "").all(axis=1).to_numpy(copy=True)  # such as a row of totals
    for columns in _pairs(table, _ORGANISMS)[:1]:
        # Species share symbols, so only one is read.
        organisms = table.text(columns).astype(object)
        kept &= (organisms == pd.Series(organisms[inside if inside.any() else slice(None), 0]).mode()[0]).all(
            1
        )
    weights = _weights(table, min_score)
    kept &= weights > 0
    require(
        kept.any(),
        f"{table.path}: has no links" + f" that score {min_score:g}" * (_string_score(table) is not None),
    )
    return edges.assign(weight=weights / weights[kept].max())[kept]


def _unnamed_pairs(table: Table) -> list[list[int]]:
    """The first two columns after any row numbers; if a third holds names, any two of the three."""
    first = int(table.names[0] == "" and len(table.names) > 2)
    require(len(table.names) > 1, f"{table.path}: has one column, but a network needs pairs of genes")
    sample = table.text(first + 1)[-50:].tolist()
    measured = any(is_number(cell) and not cell.isdecimal() for cell in sample)
    require(
        not measured, f"{table.path}: its second column holds measurements, so it is not a list of gene pairs"
    )
    third = first + 2 < len(table.names) and not is_number(table.cells[-1, first + 2])
    return [[first, first + 1], *([[first, first + 2], [first + 1, first + 2]] * third)]


def _string_score(table: Table) -> int | None:
    """STRING's combined score, which its web service calls just "score"."""
    return table.find(_SCORE, *["score"] * (table.find("stringId_A", "preferredName_A") is not None))


def _weights(table: Table, min_score: float) -> np.ndarray:
    score = _string_score(table)
    column = table.find("weight", "confidence") if score is None else score
    plain = len(table.names) == 3 and table.names[2].lower() in ("v3", "score")
    if plain and all(is_number(cell) or is_missing(cell) for cell in table.cells[-50:, 2].tolist()):
        column = 2 if (table.cells[:, 2] != "").any() else None
    if column is None:
        return np.ones(len(table.cells))
    weights = table.numbers(column)
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))):
        raise InputError(
            f"{table.path}: line {table.lines[bad[0]]}: a weight must be a number, zero or above"
        )
    if column == score:  # downloads score out of 1,000, the web site's exports out of 1
        return np.where(weights * (1000 if weights.max() <= 1 else 1) >= min_score - 1e-9, weights, 0)
    return weights


def _download(path: Path, min_score: float) -> Table | None:
    """STRING's and BioGRID's own files run to gigabytes, so only the columns and rows in use are kept."""
    used = {_SCORE, *(name for pair in _ENDS + _ORGANISMS for name in pair)}
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            start = file.read(64)
            separator = next((mark for head, mark in _DOWNLOADS.items() if start.startswith(head)), None)
            if separator is None:
                return None
            file.seek(0)
            parts, rows = [], 0
            options = {
                "quoting": QUOTE_NONE,
                "na_filter": False,
                "encoding_errors": "replace",
                "index_col": False,
            }
            for part in pd.read_csv(
                file, sep=separator, usecols=used.__contains__, chunksize=10**6, **options
            ):
                parts.append(part[part[_SCORE] >= min_score] if _SCORE in part else part)
                rows += len(parts[-1])
                require(rows <= MAX_LINKS, f"{path}: has more than the limit of {MAX_LINKS:,} links")
    except InputError:
        raise
    except OSError, EOFError, zlib.error, ValueError, TypeError:
        return None  # the general reader copes, or names the cause
    links = pd.concat(parts)
    require(rows, f"{path}: has no links" + f" that score {min_score:g}" * (_SCORE in links))
    return Table(path, list(links), Cells.of(links.to_numpy(object)), links.index.to_numpy() + 2)
