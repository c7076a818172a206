"""Protobuf classes from the text of .proto files, by the real protoc."""

import importlib.resources

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc

HEAD = 'syntax = "proto3"; package shop;\n'


def compiled(folder, *flags, **files):
    """The path of a descriptor set of these files. Each keyword is a file's name, less `.proto`."""
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.proto").write_text(text if text.startswith("syntax") else HEAD + text)
    path = folder / "types.desc"
    includes = f"-I{folder}", f"-I{importlib.resources.files('grpc_tools') / '_proto'}"
    names = (f"{name}.proto" for name in files)
    assert protoc.main(["protoc", *includes, f"--descriptor_set_out={path}", *flags, *names]) == 0
    return path


def classes(folder, **files):
    """A function that gives the class of a type in the package `shop`."""
    pool = descriptor_pool.DescriptorPool()
    path = compiled(folder, "--include_imports", **files)
    for file in descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes()).file:
        pool.Add(file)
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"shop.{name}"))
