"""Does what a reader would do with a page's fenced blocks, in order, in the working folder."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import typer
import yaml

import rlx
from rlx._cli import build_app, main
from rlx._registry import Registry
from tests.docs.pages import blocks
from tests.docs.shrinking import shrunk_arguments, shrunk_code

PARSERS = {"json": json.loads, "toml": tomllib.loads, "python": lambda text: compile(text, "block", "exec")}
PROSE = ("text", "mermaid", "xml", "csv", "bibtex")


class Reader:
    def __init__(self, monkeypatch):
        self.monkeypatch = monkeypatch
        self.names = {"__name__": "__main__"}
        """The variables that the Python blocks share."""
        self.site = Path("site").absolute()
        self.env = {}

    def follow(self, path):
        for block in blocks(path):
            try:
                self._do(block)
            except BaseException as error:
                error.add_note(f"In the block at {block.place}. docs/contributing.md says how blocks are run.")
                raise

    def _do(self, block):
        assert block.language in (*PARSERS, *PROSE, "sh", "yaml"), "name the block's language"
        PARSERS.get(block.language, str)(block.text)
        if block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.text, encoding="utf-8")
        elif block.language == "sh":
            self._shell(block)
        elif block.language == "python" and not block.not_run:
            exec(compile(shrunk_code(block.text), block.place, "exec"), self.names)
        elif block.language == "yaml" and not block.not_run:
            self._recipe(yaml.safe_load(block.text))

    def _recipe(self, recipe):
        """A whole recipe is trained. A part's env is built, and the rest is checked as a change to the main recipe."""
        if "extends" in recipe or {"env", "agent"} <= recipe.keys():
            rlx.run(recipe)
            return
        if env := recipe.pop("env", None):
            self.env = env if "type" in env else self.env | env
            with closing(rlx.make_env({"env": self.env})) as built:
                built.reset()
        if recipe:
            rlx.check({"extends": "bfm_zero"} | recipe)

    def _shell(self, block):
        lines = block.text.replace("\\\n", " ").splitlines()
        unused = [start for start in block.not_run if not any(line.startswith(start) for line in lines)]
        assert not unused, f"no command starts with {unused[0]}"
        for line in lines:
            if words := shlex.split(line, comments=True):
                if line.startswith(tuple(block.not_run)):
                    _parse_only(words)
                else:
                    self._command(words, line)

    def _command(self, words, line):
        match words:
            case ["rlx", *arguments]:
                assert arguments[0] not in ("ui", "serve", "play"), f"mark `{line}` as not run: it would not end"
                assert arguments[0] != "import" and "fetch" not in arguments, f"mark `{line}` as not run: it downloads"  # noqa: PT018
                _expect_success(line, main, shrunk_arguments(arguments))
            case ["python", script, *_] if not script.startswith(("-", "tests/")):
                self.monkeypatch.setattr(sys, "argv", shrunk_arguments(words[1:]))
                code = compile(shrunk_code(Path(script).read_text(encoding="utf-8")), script, "exec")
                _expect_success(line, exec, code, {"__name__": "__main__", "__file__": script})
            case ["cd", folder]:
                self.monkeypatch.chdir(folder)
            case ["pip", "install", "-e", ".[test]" | "." as package]:
                self._install(package)
            case ["pytest"]:
                self._python("pytest", "--quiet")
            case ["echo" | "mkdir" | "cp" | "cat" | "ls", *_]:
                subprocess.run(line, shell=True, check=True)
            case [setting, *rest] if re.match(r"[A-Z_]+=", setting):
                self.monkeypatch.setenv(*setting.split("=", 1))
                self._command(rest, line)
            case _:
                raise AssertionError(f"`{line}` cannot run here; mark it as not run, with the reason")

    def _install(self, package):
        """With no index, into a folder that only this page sees."""
        flags = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check", "--quiet"]
        self._python("pip", "install", *flags, "--target", self.site, "--editable", package)
        folders = [str(self.site), *(file.read_text().strip() for file in self.site.glob("*.pth"))]
        self.monkeypatch.setenv("PYTHONPATH", os.pathsep.join(folders))
        for folder in folders:
            self.monkeypatch.syspath_prepend(folder)

    def _python(self, *arguments):
        subprocess.run([sys.executable, "-m", *arguments], check=True)


def _expect_success(line, function, *arguments):
    try:
        function(*arguments)
    except SystemExit as stop:
        assert not stop.code, f"`{line}` ended with status {stop.code}"  # noqa: PT017


def _parse_only(words):
    """An rlx command that is not run must still exist, and take its options."""
    if words[0] == "torchrun":
        words = words[words.index("rlx") :]
    if words[0] == "rlx":
        command, arguments = typer.main.get_group(build_app(Registry())), words[1:]
        while hasattr(command, "commands"):
            command, arguments = command.commands[arguments[0]], arguments[1:]
        command.make_context(command.name, arguments)
