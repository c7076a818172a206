"""`logitd score`."""

import logging
from contextlib import ExitStack
from threading import Thread

import orjson

from logitd import process
from logitd.faults import Halt, Refusal
from logitd.http.monitoring import replica_routes
from logitd.http.server import HttpServer
from logitd.messages import syntax_of
from logitd.observe.snapshot import Activity
from logitd.run.replica import Replica, follower_of
from logitd.score.member import Member
from logitd.settings.model import Settings

log = logging.getLogger(__name__)


def main(settings: Settings, files: list[str], as_json: bool) -> int:
    if not settings.output_topic:
        raise Refusal("--output-topic is needed: the topic that gets the predictions")
    if settings.keep and syntax_of(settings.format) != "json":
        raise Refusal(
            f"--format {settings.format} has no fields for --keep; each prediction has its message's key"
        )
    replica = Replica(follower_of(settings), settings)
    member = Member(settings, replica, process.stop)
    with ExitStack() as stack:
        if settings.opens_port(settings.stop_at_end):
            routes = replica_routes(member.snapshot, member.requests)
            server = stack.enter_context(HttpServer(settings.host, settings.port, routes))
            log.info("Metrics are at %s/metrics", server.url)
        Thread(target=_follow, args=[replica], name="follow", daemon=True).start()
        stack.callback(_report, member.activity, as_json)
        try:
            member.run()
        except Halt as halt:
            log.error("Halted: %s", halt)
            return 1
    if settings.stop_at_end and not member.is_at_end:
        log.error("Interrupted before the end of the topic; the same command goes on from the last commit")
        return 128 + process.stopped_by[0]
    return 0


def _follow(replica: Replica) -> None:
    """A scorer must not go on for ever with a model that nothing renews."""
    try:
        replica.keep_up()
    except Exception:
        log.exception("Looking for new models failed")
        process.leave(1)


def _report(activity: Activity, as_json: bool) -> None:
    rejected = {reason: count for reason, count in activity.rejected.items() if count}
    counts = {
        "predictions": activity.examples,
        "rejected": sum(rejected.values()),
        "skipped": activity.skipped,
    }
    log.info(
        "%s predictions were written; %s messages were rejected, and %s skipped",
        *map("{:,}".format, counts.values()),
    )
    if as_json:
        print(orjson.dumps(counts | {"rejected_by_reason": rejected}).decode())
