"""The limit of serving on uvicorn, which is to take in a request and give a stock answer: FILE --port PORT."""

import sys
from typing import Any

import uvicorn


async def app(_: Any, receive: Any, send: Any) -> None:
    body, more = b"", True
    while more:
        event = await receive()
        body, more = body + event["body"], event["more_body"]
    answer = b'{"probability":0.5}' * (100 if body.startswith(b"[") else 1)
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(answer))]}
    )
    await send({"type": "http.response.body", "body": answer})


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[3]), access_log=False, lifespan="off", proxy_headers=False)
