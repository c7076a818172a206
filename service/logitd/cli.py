"""The command line: parses flags into settings, and hands them to a command."""

import argparse
import importlib
import os
import sys
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn, get_args, get_origin

from logitd import process
from logitd.faults import Halt, Refusal, Unavailable
from logitd.settings.fields import FieldSettings
from logitd.settings.group import Group
from logitd.settings.http import HttpSettings
from logitd.settings.input import DemoSettings, InputSettings
from logitd.settings.join import JoinSettings
from logitd.settings.kafka import KafkaSettings, SecuritySettings
from logitd.settings.learning import LearningSettings, PassSettings, SamplingSettings
from logitd.settings.model import Settings, flag, load
from logitd.settings.quality import EvaluationSettings, HoldSettings, SegmentSettings
from logitd.settings.score import ScoreSettings
from logitd.settings.shards import ShardSettings
from logitd.settings.state import RecoverySettings, StateSettings
from logitd.settings.use import ModelUseSettings, TagSettings


class Command(NamedTuple):
    """A subcommand's help and arguments. Its code is `main` in the module `logitd.commands.<name>`."""

    summary: str
    groups: tuple[type[Group], ...]  # the settings that its help shows
    nargs: str | int | None = None  # how many arguments it takes, as argparse has it
    has_json: bool = True
    argument: str = "FILE"

    @property
    def usage(self) -> str:
        forms = {"+": "{}... ", "*": "[{}...] ", 1: "{} ", None: ""}
        return f"{forms[self.nargs].format(self.argument)}[settings]"


_MODEL = (FieldSettings, LearningSettings, SamplingSettings)
_WORKER = (*_MODEL, HttpSettings, RecoverySettings, HoldSettings, SegmentSettings)
_STATE = StateSettings
_INPUT = InputSettings
_USE = (ModelUseSettings, SamplingSettings)
_KAFKA = (KafkaSettings, JoinSettings)
_SECURITY = SecuritySettings
_DEMO = DemoSettings
COMMANDS = {
    "run": Command(
        "Learn from a Kafka topic until stopped.",
        (_STATE, *_KAFKA, _INPUT, *_WORKER, ShardSettings, _SECURITY),
    ),
    "train": Command(
        "Learn from files; - is standard input.", (_STATE, _INPUT, *_WORKER, PassSettings, ShardSettings), "+"
    ),
    "demo": Command("Learn from a built-in, synthetic click stream.", (_DEMO, _STATE, *_WORKER)),
    "produce": Command(
        "Feed a topic from files, or the built-in stream.", (*_KAFKA, _INPUT, _DEMO, _SECURITY), "*", False
    ),
    "check": Command(
        "Look at a sample of a file or topic.", (*_KAFKA, _INPUT, FieldSettings, _SECURITY), "*"
    ),
    "inspect": Command("Show what was learned.", (_STATE, *_USE)),
    "evaluate": Command(
        "Score a model on labelled files or a stretch of a topic.",
        (_STATE, *_USE, EvaluationSettings, SegmentSettings, *_KAFKA, _INPUT, FieldSettings, _SECURITY),
        "*",
    ),
    "tag": Command(
        "Give a checkpoint a name, and keep it for good.",
        (_STATE, ModelUseSettings, TagSettings),
        1,
        False,
        "NAME",
    ),
    "predict": Command(
        "Print a probability for each example of a file.", (_STATE, _INPUT, *_USE), "+", False
    ),
    "export": Command(
        "Write the model as JSON, or its weights as CSV.", (_STATE, _INPUT, *_USE), None, False
    ),
    "serve": Command(
        "Answer POST /predict from a worker's newest model.",
        (_STATE, *_USE, HttpSettings, HoldSettings),
        None,
        False,
    ),
    "score": Command(
        "Write a prediction for each message of a topic to another topic.",
        (_STATE, KafkaSettings, ScoreSettings, _INPUT, *_USE, HttpSettings, HoldSettings, _SECURITY),
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal(f"{message}; see `{self.prog} --help`")


def main() -> NoReturn:
    """Run the command that the arguments name, and exit with its status."""
    process.open_missing_streams()
    try:
        code = _run(sys.argv[1:])
    except (Refusal, Halt, Unavailable) as fault:
        print(f"logitd: {fault}", file=sys.stderr)
        code = 2
    except MemoryError:
        print("logitd: out of memory: lower --max-features, or raise the limit", file=sys.stderr)
        code = 2
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        code = 141
    process.leave(code)


def _run(arguments: list[str]) -> int:
    flags = vars(_parser(arguments[0] if arguments else None).parse_args(arguments))
    name = flags.pop("command")
    files = flags.pop("files", [])
    config = flags.pop("config", None)
    output = {"as_json": flags.pop("json")} if COMMANDS[name].has_json else {}
    config = config or os.environ.get("LOGITD_CONFIG")
    settings = load(flags, Path(config) if config else None)
    process.prepare(stoppable=name in ("run", "train", "demo", "serve", "score"))
    code: int = importlib.import_module(f"logitd.commands.{name}").main(settings, files, **output)
    return code


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = _Parser("logitd", description="Online logistic regression from a Kafka topic.")
    parser.add_argument(
        "--version", action=_VersionAction, nargs=0, default=argparse.SUPPRESS, help="Show the version."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        own = commands.add_parser(
            name,
            help=command.summary,
            description=command.summary,
            usage=f"logitd {name} {command.usage}",
            epilog="Each setting is also a variable (--state-dir is LOGITD_STATE_DIR) and a key of --config.",
            allow_abbrev=False,
        )
        if name == chosen:
            _add_arguments(own, command)
    return parser


def _add_arguments(parser: argparse.ArgumentParser, command: Command) -> None:
    if command.nargs:
        parser.add_argument("files", nargs=command.nargs, metavar=command.argument)
    if command.has_json:
        parser.add_argument("--json", action="store_true", help="End by printing one JSON object.")
    parser.add_argument("--config", metavar="FILE", help="A TOML file of settings.")
    sections = {group: parser.add_argument_group(group.title) for group in command.groups}
    for name, field in Settings.model_fields.items():
        section = next((section for group, section in sections.items() if name in group.model_fields), None)
        default = f" Default: {field.default}." if field.default not in (None, (), False, "") else ""
        # Every command takes every setting, so that one set of flags or variables serves them all.
        described = f"{field.description}{default}".replace("%", "%%") if section else argparse.SUPPRESS
        (section or parser).add_argument(
            flag(name), default=argparse.SUPPRESS, help=described, **_argument_options(name, field.annotation)
        )


def _argument_options(name: str, annotation: Any) -> dict[str, Any]:
    if annotation is bool:
        return {"action": "store_const", "const": True}
    if get_origin(annotation) is tuple:
        return {"action": "append", "metavar": "A,B"}
    literals = [kind for kind in (annotation, *get_args(annotation)) if get_origin(kind) is Literal]
    noun = "field" if name.endswith("_on") else name.rpartition("_")[2]
    metavar = "|".join(get_args(literals[0])) if literals else noun.upper()
    # A later number or address overrides an earlier one, but of two names the user may expect both to count.
    may_repeat = name == "host" or {int, float} & {annotation, *get_args(annotation)}
    return {"metavar": metavar, "action": "store" if may_repeat else _OnceAction}


class _OnceAction(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, found: Any, value: Any, option: Any = None) -> None:
        if getattr(found, self.dest, value) != value:
            parser.error(f"{option} is given twice, but takes one value")
        setattr(found, self.dest, value)


class _VersionAction(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version

        print(f"logitd {version('logitd')}")
        parser.exit()
