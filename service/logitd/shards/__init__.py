"""--shards: one model, learned by several processes on Ray.

The driver is an ordinary worker. In each round every shard learns a stretch of its own messages on a copy of the
model, and hands back what changed, with its next few messages unlearned. The driver checks the merge on those, and
then learns them itself. So all that a worker measures, reviews and guards goes on in the driver, on that sample.
"""
