import os

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from prebake.core.errors import StorageError
from prebake.core.findings import DatasetError
from prebake.core.parquet import open_parquet
from prebake.core.storage import Location

TABLE = pa.table({"wanted": range(40_000), "unused": [n / 7 for n in range(40_000)]})


def stored(place, change=lambda data: data):
    pq.write_table(TABLE, sink := pa.BufferOutputStream(), row_group_size=1000)
    file = Location.of(place) / "file.parquet"
    file.write(change(sink.getvalue().to_pybytes()))
    return file, file.entry().size, file.name


def test_many_row_groups_come_from_a_bucket_in_one_request_after_the_footer(bucket, proxy):
    with open_parquet(*stored(bucket)) as parquet:
        assert parquet.read(["wanted"]) == TABLE.select(["wanted"])
    assert sum(request.downloads for request in proxy.requests) == 2


def test_a_read_that_fails_inside_the_parser_is_not_taken_for_damage(bucket, proxy):
    with pytest.raises(StorageError, match="permission refused"), open_parquet(*stored(bucket)) as parquet:
        proxy.fault = lambda _: 403
        list(parquet.reader(streaming=True).iter_batches(100, [0], [0]))


@pytest.mark.parametrize("in_bucket", [False, True])
def test_a_file_with_its_middle_missing_is_damaged_wherever_it_lies(bucket, tmp_path, in_bucket):
    file = stored(bucket if in_bucket else tmp_path, lambda data: data[:100] + data[-20_000:])
    with pytest.raises(DatasetError, match="it is damaged"), open_parquet(*file) as parquet:
        parquet.digests(range(40), parquet.leaves(["wanted"]))


READS = {
    "read": lambda parquet: parquet.read(["text"]),
    "batches": lambda parquet: list(parquet.reader(streaming=True).iter_batches(10, [0], [0])),
    "row group": lambda parquet: parquet.reader().read_row_groups([0], [0]),
}


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize(("checksums", "damaged"), [(True, b"grusp"), (False, b"gr\xffsp")])
def test_every_read_notices_a_wrong_checksum_and_text_that_is_not_utf8(tmp_path, read, checksums, damaged):
    file = tmp_path / "file.parquet"
    pq.write_table(pa.table({"text": ["grasp"]}), file, compression="none", write_page_checksum=checksums)
    file.write_bytes(file.read_bytes().replace(b"grasp", damaged, 1))
    opened = open_parquet(Location.of(file), file.stat().st_size, file.name)
    with pytest.raises(DatasetError, match=r"(?s)it is damaged.*file\.parquet"), opened as parquet:
        READS[read](parquet)


def test_a_callers_own_arrow_error_is_not_taken_for_damage(tmp_path):
    with pytest.raises(pa.ArrowInvalid), open_parquet(*stored(tmp_path)) as parquet:
        for batch in parquet.reader().iter_batches(100, [0], [1]):
            batch[0].cast(pa.int8())


@pytest.mark.parametrize("groups", [0, 1])
def test_a_file_without_rows_reads_as_an_empty_table(tmp_path, groups):
    with pq.ParquetWriter(file := tmp_path / "file.parquet", TABLE.schema) as writer:
        for _ in range(groups):
            writer.write_table(TABLE.slice(0, 0))
    with open_parquet(Location.of(file), file.stat().st_size, file.name) as parquet:
        assert parquet.read(["wanted"]) == TABLE.select(["wanted"]).slice(0, 0)


def test_a_large_local_file_of_any_name_is_read_and_a_failing_disk_is_not_called_damage(tmp_path):
    file, table = tmp_path / os.fsdecode(b"caf\xe9.parquet"), pa.table({"number": range(100_000)})
    with file.open("wb") as stream:
        pq.write_table(table, stream, compression="none")
    with open_parquet(Location.of(file), file.stat().st_size, "file") as parquet:
        assert parquet.read(["number"]).equals(table)
        folder = os.open(tmp_path, os.O_RDONLY)  # Put in the place of pyarrow's file, it fails as a bad disk does.
        os.dup2(folder, max(each.fd for each in psutil.Process().open_files() if each.path == str(file)))
        os.close(folder)
        with pytest.raises(StorageError, match=r"cannot read .*parquet: Is a directory"):
            parquet.read(["number"])
    assert str(file) not in [each.path for each in psutil.Process().open_files()]
