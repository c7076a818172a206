"""A small synthetic stream with every kind of value, and ways to ask about it."""

import http.client
import json
import math
import random
from contextlib import closing
from pathlib import Path

from logitd.model.explain import evidence_for, explanations
from logitd.model.scorer import Scorer
from tests.support.cli import logitd, summary
from tests.support.programs import eventually

DOCS = Path(__file__).parents[2] / "docs"
WORDS = ["Cheap", "flights", "ΟΔΟΣ", "Straße", "İstanbul", "东京", "can't", "re_do", "42", "हिन्दी"]


def example(dice, time):
    features = {
        "time": time + 0.5,
        "age": dice.randint(18, 70),
        "balance": dice.choice([0, -1, 1]) * dice.lognormvariate(2, 2),
        "country": dice.choice(["de", "fr", "new zealand", "007", "", None]),
        "price": dice.choice(["1.50", "12", "12.0", "-0.25", "1e3"]),
        "member": dice.random() < 0.5,
        "tags": dice.sample(["a", "b", "7", "x y z", True], 2),
        "title": ", ".join(dice.choices(WORDS, k=dice.randint(1, 5))),
        "device": {"os": dice.choice(["ios", "android"]), "screen": [dice.choice([2.5, 4.0]), {"on": True}]},
    }
    if dice.random() < 0.1:
        features["rare"] = dice.gauss(0, 3)
    logit = 2.5 * (features["country"] == "de") - 0.06 * (features["age"] - 44) - 1
    return {"label": int(dice.random() < 1 / (1 + math.exp(-logit))), "features": features}


def examples(count, seed):
    dice = random.Random(seed)
    return [example(dice, 10_000 * seed + number) for number in range(count)]


def as_lines(messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def learn(state, messages, *flags):
    return summary("train", "-", "--state-dir", state, *flags, input=as_lines(messages))


def output(*arguments, **options):
    result = logitd(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def predictions(state, messages, *flags):
    printed = output("predict", "-", "--state-dir", state, *flags, input=as_lines(messages))
    return [float(line) for line in printed.splitlines()]


def ask(service, method, path, body=None, headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", service.port, timeout=120)) as connection:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read()


def post(service, body, query="", headers=None):
    data = json.dumps(body) if isinstance(body, dict | list) else body
    status, answer = ask(service, "POST", f"/predict{query}", data, headers)
    return status, json.loads(answer)


def ready(service):
    eventually(lambda: service.get("/readyz")[0] == 200)
    return service


def explained(model, examples):
    return explanations(evidence_for(Scorer(), model, examples), model.names, examples)
