"""The few file operations that the driver needs, through Arrow or through Spark's own Hadoop client."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from typing import Any

from pyarrow import fs


class ArrowStore:
    """File operations through a pyarrow file system: the local disk, S3, Google Cloud Storage or Azure."""

    def __init__(self, file_system: fs.FileSystem) -> None:
        self.file_system = file_system
        # S3 and GCS need no folders, and to make one Arrow asks for rights on the whole bucket.
        self.has_folders = file_system.type_name not in ("s3", "gcs")

    def file_type(self, path: str) -> fs.FileType:
        """Return whether `path` is a file, is a folder, or does not exist."""
        return self.file_system.get_file_info(path).type

    def entries(self, folder: str) -> list[fs.FileInfo]:
        """List the files and subfolders directly in a folder. A missing folder has none."""
        return list(self.file_system.get_file_info(fs.FileSelector(folder, allow_not_found=True)))

    def read(self, file: str) -> bytes:
        """Return a file's bytes as they are stored, even if its suffix is that of a compressed file."""
        with self.file_system.open_input_stream(file, compression=None) as stream:
            return bytes(stream.read())

    def read_end(self, file: str, size: int) -> bytes:
        """Return a file's last `size` bytes."""
        with self.file_system.open_input_file(file) as stream:
            stream.seek(max(stream.size() - size, 0))
            return bytes(stream.read())

    def write(self, file: str, content: bytes) -> None:
        """Create or overwrite a file with exactly these bytes. This is not atomic."""
        with self.file_system.open_output_stream(file, compression=None) as stream:
            stream.write(content)

    def make_folder(self, folder: str) -> None:
        """Make a folder and its missing parents, unless the file system needs no folders."""
        if self.has_folders:
            self.file_system.create_dir(folder)

    def rename(self, source: str, target: str) -> None:
        """Rename a file, replacing any file at `target`."""
        if self.file_system.type_name == "local":
            # Flush to disk first, or a power cut could keep the new name and lose the content.
            # Some mounts cannot flush, which is no reason to fail.
            with suppress(OSError), open(source, "rb") as file:
                os.fsync(file)
        try:
            self.file_system.move(source, target)
        except NotImplementedError:  # Azure storage cannot move a file without a hierarchical namespace.
            self.file_system.copy_file(source, target)
            self.file_system.delete_file(source)

    def remove_file(self, file: str) -> None:
        """Remove a file. Raise `FileNotFoundError` if it is not there."""
        self.file_system.delete_file(file)

    def remove_folder(self, folder: str) -> None:
        """Remove a folder with all that it holds."""
        self.file_system.delete_dir(folder)


class HadoopStore:
    """File operations on HDFS, through the Hadoop client in Spark's JVM, with Spark's settings and login.

    Arrow's HDFS client is avoided because it needs libhdfs, and because it deletes the target of a rename
    first, so that replacing a file is not atomic.
    """

    has_folders = True

    def __init__(self, root_uri: str) -> None:
        from pyspark import SparkContext

        spark_context = SparkContext._active_spark_context
        self.gateway: Any = SparkContext._gateway or _launch_gateway()
        self.org_apache = self.gateway.jvm.org.apache
        if spark_context is None:
            self.hadoop_conf = self.org_apache.spark.deploy.SparkHadoopUtil.get().conf()
        else:
            self.hadoop_conf = spark_context._jsc.hadoopConfiguration()
        with _as_os_errors():
            self.file_system = self._hadoop_path(root_uri).getFileSystem(self.hadoop_conf)

    @staticmethod
    def is_available() -> bool:
        """Return whether this process can reach a JVM with Hadoop's client. A Spark Connect client cannot."""
        uses_spark_connect = "SPARK_REMOTE" in os.environ or "SPARK_CONNECT_MODE_ENABLED" in os.environ
        return not uses_spark_connect and find_spec("py4j") is not None

    def file_type(self, path: str) -> fs.FileType:
        """Return whether `path` is a file, is a folder, or does not exist."""
        with suppress(FileNotFoundError), _as_os_errors():
            status = self.file_system.getFileStatus(self._hadoop_path(path))
            return _to_file_info(status).type
        return fs.FileType.NotFound

    def entries(self, folder: str) -> list[fs.FileInfo]:
        """List the files and subfolders directly in a folder. A missing folder has none."""
        with suppress(FileNotFoundError), _as_os_errors():
            statuses = self.file_system.listStatus(self._hadoop_path(folder))
            return [_to_file_info(status) for status in statuses]
        return []

    def read(self, file: str, start: int = 0) -> bytes:
        """Return a file's bytes, from the offset `start` on."""
        with _as_os_errors():
            stream = self.file_system.open(self._hadoop_path(file))
            try:
                stream.seek(start)
                return bytes(self.org_apache.commons.io.IOUtils.toByteArray(stream))
            finally:
                stream.close()

    def read_end(self, file: str, size: int) -> bytes:
        """Return a file's last `size` bytes."""
        with _as_os_errors():
            length = self.file_system.getFileStatus(self._hadoop_path(file)).getLen()
        return self.read(file, start=max(length - size, 0))

    def write(self, file: str, content: bytes) -> None:
        """Create or overwrite a file. This is not atomic."""
        with _as_os_errors():
            stream = self.file_system.create(self._hadoop_path(file))
            try:
                stream.write(content)
            finally:
                stream.close()

    def make_folder(self, folder: str) -> None:
        """Make a folder and its missing parents."""
        with _as_os_errors():
            self.file_system.mkdirs(self._hadoop_path(folder))

    def rename(self, source: str, target: str) -> None:
        """Rename a file, replacing any file at `target` in one step.

        This goes through Hadoop's `FileContext`, because `FileSystem.rename` does not overwrite.
        """
        hadoop_fs = self.org_apache.hadoop.fs
        rename_enum = hadoop_fs.Options.Rename
        rename_options = self.gateway.new_array(rename_enum, 1)
        rename_options[0] = rename_enum.OVERWRITE
        with _as_os_errors():
            file_context = hadoop_fs.FileContext.getFileContext(self.file_system.getUri(), self.hadoop_conf)
            file_context.rename(self._hadoop_path(source), self._hadoop_path(target), rename_options)

    def remove_file(self, file: str) -> None:
        """Remove a file, if it is there."""
        with _as_os_errors():
            self.file_system.delete(self._hadoop_path(file), False)  # False: not recursive.

    def remove_folder(self, folder: str) -> None:
        """Remove a folder with all that it holds."""
        with _as_os_errors():
            self.file_system.delete(self._hadoop_path(folder), True)  # True: recursive.

    def _hadoop_path(self, path: str) -> Any:
        """Make the Java `Path` object that Hadoop's methods take."""
        return self.org_apache.hadoop.fs.Path(path)


Store = ArrowStore | HadoopStore


@cache
def _launch_gateway() -> Any:
    """Connect to spark-submit's JVM, or else start a new one, and return its Py4J gateway.

    This is needed because a config and a model are read before the Spark session starts.
    """
    from pyspark.java_gateway import launch_gateway

    return launch_gateway()


def _to_file_info(status: Any) -> fs.FileInfo:
    """Convert Hadoop's `FileStatus` to Arrow's `FileInfo`."""
    path = status.getPath().toUri().getPath()
    file_type = fs.FileType.File if status.isFile() else fs.FileType.Directory
    modified_ms = status.getModificationTime()
    return fs.FileInfo(path, file_type, size=status.getLen(), mtime_ns=modified_ms * 1_000_000)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Turn a Java exception inside the `with` block into the `OSError` that Arrow would raise.

    Its message is the first line of Java's, without the name of the exception's class.
    """
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        java_message = str(error.java_exception.toString() if isinstance(error, Py4JJavaError) else error)
        first_line = java_message.partition("\n")[0]
        message = re.sub(r"^[\w.]+: ", "", first_line).rstrip(".")
        if java_message.startswith("java.io.FileNotFoundException"):
            raise FileNotFoundError(message) from None
        raise OSError(message) from None
