import importlib
import subprocess
import sys
from pathlib import Path

from protobuf.wkt import FileDescriptorSet

import forebear

SCHEMA = Path(__file__).parents[4] / "rpc/proto"


def test_the_generated_messages_match_the_schema():
    buf = Path(sys.executable).with_name("buf")
    flags = ["--as-file-descriptor-set", "--exclude-source-info", "--exclude-imports", "--output=-"]
    built = subprocess.run([buf, "build", *flags], cwd=SCHEMA, check=True, stdout=subprocess.PIPE).stdout
    schema = {file.name: file for file in FileDescriptorSet.from_binary(built).file}

    names = [path.stem for path in Path(forebear.__file__).parent.glob("_gen/forebear/v1/*_pb.py")]
    files = [importlib.import_module(f"forebear._gen.forebear.v1.{name}").desc().proto for name in names]
    stale = [file.name for file in files if file != schema.get(file.name)]
    assert files and stale == [], "regenerate them: see sdk/python/buf.gen.yaml"
