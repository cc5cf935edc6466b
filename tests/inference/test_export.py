import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gnnkg.inference.export import write_files


def test_concurrent_exports_keep_every_checksum():
    thread_count = 4
    barrier = threading.Barrier(thread_count)

    def export(index):
        barrier.wait()
        write_files({f"{index}-{part}.csv": f"{index},{part}".encode() for part in range(5)}, Path("tables"), False)

    with ThreadPoolExecutor(thread_count) as executor:
        list(executor.map(export, range(thread_count)))
    expected = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in Path("tables").glob("*.csv")}
    assert len(expected) == 20
    assert json.loads(Path("tables/.gnnkg-export.json").read_text()) == expected
