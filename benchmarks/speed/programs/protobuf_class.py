"""protobuf's own class for the click log."""

import base64
from typing import Any

from google.protobuf import descriptor_pb2, message_factory


def protobuf_class(schema: str) -> Any:
    file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(schema))
    return message_factory.GetMessages([file])["Click"]
