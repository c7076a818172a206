"""Whether a model's offsets mean anything in the topic at hand."""

from logitd.faults import Halt

Identity = dict[str, str]


def difference(known: Identity, found: Identity) -> str | None:
    """Why `found` is not the topic that the model has read. An id that a broker omits proves nothing."""

    def differs(key: str) -> bool:
        return bool(known[key] and found[key] and known[key] != found[key])

    if differs("cluster_id"):
        return f"this model was learned on cluster {known['cluster_id']}, not on {found['cluster_id']}"
    if differs("topic"):
        return f"this model was learned from topic {known['topic']}, not from {found['topic']}"
    if differs("topic_id"):
        return f"topic {known['topic']} was deleted and made again"
    return None


def handle(known: Identity) -> str:
    """What --move-from takes."""
    return known["topic_id"] or f"{known['cluster_id']}/{known['topic']}"


def changed(known: Identity, cause: str) -> Halt:
    return Halt(
        "topic_changed",
        f"{cause}; check --topic and --bootstrap-servers, use another --state-dir for a new model, or take "
        f"this one to a new topic (it starts at --start-from) by restarting with --move-from={handle(known)}",
    )
