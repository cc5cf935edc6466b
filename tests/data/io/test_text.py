"""Delimited text and its containers."""

import bz2
import gzip
import lzma
import unicodedata
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import decode_triples, write_file

from gnnkg import InputError, read_facts
from gnnkg.data.io import files
from gnnkg.storage.datasets import compute_fingerprint

TRIPLES = [
    ("otter", "eats", "trout"),
    ("otter", "eats", "crayfish"),
    ("heron", "eats", "trout"),
    ("heron", "nests near", "otter"),
    ("trout", "lives in", "rivière claire"),
    ("crayfish", "lives in", "rivière claire"),
]
INDEXED_ROWS = [(index, *triple) for index, triple in enumerate(TRIPLES)]
COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}


def format_rows(separator="\t", rows=TRIPLES, cell_format="{}"):
    return "".join(separator.join(map(cell_format.format, row)) + "\n" for row in rows)


EQUIVALENT_TEXTS = {
    "tabs": format_rows(),
    "commas": format_rows(","),
    "bars": format_rows("|"),
    "excel": "\ufeffSubject;Predicate;Object\r\n" + format_rows(";").replace("\n", ";;\r\n") + ";;\r\n",
    "separator hint": "sep=;\n" + format_rows(";"),
    "carriage returns": format_rows().replace("\n", "\r"),
    "no final newline": format_rows().rstrip(),
    "title": "River life, spring survey\n\nhead,relation,tail\n" + format_rows(","),
    "title without header": "River life\n\n" + format_rows(),
    "comments": '# from the "survey, 2\n' + format_rows(",") + "\n#end\n# a, b, c\n",
    "commented header": "# tail\thead\trelation\n" + format_rows(rows=[(t, h, r) for h, r, t in TRIPLES]),
    "index": ",head,relation,tail\n" + format_rows(",", INDEXED_ROWS),
    "index without header": format_rows(",", INDEXED_ROWS),
    "order and notes": "Target ID,note,Source ID,type\n"
    + format_rows(",", [(t, '"two\nlines"', h, r) for h, r, t in TRIPLES]),
    "order without header": format_rows(rows=[(h, t, r) for h, r, t in TRIPLES]),
    "custom names": "animal,relation,thing\n" + format_rows(","),
    "repeated header": "h,r,t\n" + format_rows(",", TRIPLES[:2]) + "h,r,t\n" + format_rows(",", TRIPLES[2:]),
    "spaces": format_rows(",", cell_format="  {}\u00a0 "),
    "quoted": format_rows(", ", cell_format='"{}" '),
    "quoted tabs": format_rows(cell_format='"{}"'),
    "decomposed": unicodedata.normalize("NFD", format_rows()),
    "reversed and repeated": format_rows(rows=TRIPLES[::-1] + TRIPLES),
}


@pytest.mark.parametrize("variant", EQUIVALENT_TEXTS)
def test_text_variants_give_same_dataset(variant):
    data = read_facts(write_file("triples.csv", EQUIVALENT_TEXTS[variant]))
    assert decode_triples(data) == set(TRIPLES)
    assert compute_fingerprint(data) == compute_fingerprint(read_facts(TRIPLES))


def test_encoding_option_reads_utf16():
    path = write_file("triples.tsv", format_rows().encode("utf-16"))
    assert decode_triples(read_facts(path, encoding="utf-16")) == set(TRIPLES)


def test_names_are_kept_verbatim():
    triples = [("NA", "is", "null"), ("007", "is", "7"), ('"Twas', "is", '12"'), ("#tag", "is", '"Heroes"')]
    triples += [("a, b", "is", "1e3"), ("=1+1", "is", "head"), ("'=2", "is", "'-ish")]
    assert decode_triples(read_facts(write_file("names.tsv", format_rows(rows=triples)))) == set(triples)
    pd.DataFrame(triples, columns=["head", "relation", "tail"]).to_csv("names.csv")
    assert decode_triples(read_facts("names.csv")) == set(triples)


@pytest.mark.parametrize(
    "content, message",
    [
        (format_rows(rows=[*TRIPLES[:3], ("heron", "eats"), *TRIPLES[3:]]), "triples.txt, line 4: the tail is missing"),
        ("\n# note\n" + format_rows(",") + ",eats,trout\n", "line 9: the head is missing"),
        ('head,relation,tail,note\na,r,b,"x\ny"\na,,c,z\n', "line 4: the relation is missing"),
        ("head,relation,tail\na,r,\nb,r,\n", "line 2: the tail is missing"),
        (format_rows(",") + "otter,eats,eel,frog\n", "line 7: 4 fields"),
        ("animal,habit,thing\n" + format_rows(","), "line 1 may be a header"),
        (format_rows(",") + '"eel,eats,frog\nfrog,eats,fly\n', "line 7: a quote is not closed"),
        (format_rows().encode("cp1252"), "line 5: this is not utf-8 text.*--encoding"),
        (format_rows().encode("utf-16"), "--encoding"),
        ("", "contains no triples"),
        ("head,relation,tail\n", "contains no triples"),
        (format_rows() + "x" * 3_000_000, "line 7: the line exceeds 1,048,576 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_error_names_location_and_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_facts(write_file("triples.txt", content))


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_file_is_read_within_size_limit(suffix, monkeypatch):
    content = COMPRESSORS[suffix](format_rows().encode() * 100)
    path = write_file(f"triples.tsv.{suffix}", content)
    assert decode_triples(read_facts(path)) == set(TRIPLES)
    for corrupted in content[:30], b"not compressed":
        with pytest.raises(InputError, match="cannot be read"):
            read_facts(write_file(f"corrupted.tsv.{suffix}", corrupted))
    monkeypatch.setattr(files, "MAX_DECOMPRESSED_BYTES", 1000)
    with pytest.raises(InputError, match="exceeds the decompression limit"):
        read_facts(path)


def test_zip_member_is_streamed_within_size_limit(monkeypatch):
    with zipfile.ZipFile("triples.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../../outside.tsv", format_rows() * 100)
        archive.writestr("__MACOSX/._outside.tsv", b"\0")
    assert decode_triples(read_facts("triples.zip")) == set(TRIPLES)
    assert not Path("../../outside.tsv").exists()
    monkeypatch.setattr(files, "MAX_DECOMPRESSED_BYTES", 1000)
    with pytest.raises(InputError, match="exceeds the decompression limit"):
        read_facts("triples.zip")


@pytest.mark.parametrize("suffix", ["txt", "tsv.gz", "zip", "parquet", "xlsx", "graphml", "jsonl"])
def test_git_lfs_pointer_is_identified(suffix):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'1' * 64}\nsize 99\n"
    with pytest.raises(InputError, match="is a Git LFS pointer"):
        read_facts(write_file(f"triples.{suffix}", pointer))


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_sif_line_has_any_number_of_targets(separator):
    rows = [("ash", "feeds", "elm", "fir", "oak"), ("yew",), ("elm", "shades", "fir")]
    data = read_facts(write_file("trees.sif", format_rows(separator, rows)))
    assert decode_triples(data) == {("ash", "feeds", tail) for tail in ("elm", "fir", "oak")} | {rows[2]}
    assert data.audit["unused"] == ["lines with only a node ('yew')"]
    with pytest.raises(InputError, match="line 4: the tail is missing"):
        read_facts(write_file("trees.sif", format_rows(separator, [*rows, ("oak", "feeds")])))


@pytest.mark.parametrize("header", ["", "source\tmetaedge\ttarget\n"])
def test_tab_separated_sif_keeps_spaces_in_names(header):
    assert decode_triples(read_facts(write_file("river.sif", header + format_rows()))) == set(TRIPLES)
